package protobuf

import (
	"reflect"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/message"
	"github.com/kvmap/kvmap/internal/mem"
)

// entity is a message type that records are stored as.
type entity struct {
	shape      *shape.Type
	descriptor protoreflect.MessageDescriptor
	files      []byte // a marshalled FileDescriptorSet
}

func (support) Describe(t reflect.Type, names map[string]string) (_ message.Type, err error) {
	// The library panics on a struct that is not laid out as its generator would
	// have, such as a dynamic message or one with gogo/protobuf's options.
	defer func() {
		if cause := recover(); cause != nil {
			err = errs.New(errs.ErrUnsupported, "%s is not a message as protoc-gen-go writes them: %v", t, cause)
		}
	}()
	m, err := adapt(reflect.New(t).Interface())
	if err != nil {
		return nil, err
	}
	e := &entity{descriptor: m.ProtoReflect().Descriptor()}
	if e.shape, err = describe(m.ProtoReflect(), names); err != nil {
		return nil, err
	}
	files := appendFile(nil, e.descriptor.ParentFile(), map[string]bool{})
	e.files, err = proto.MarshalOptions{Deterministic: true}.Marshal(&descriptorpb.FileDescriptorSet{File: files})
	if err != nil {
		return nil, err
	}
	return e, nil
}

// appendFile appends the files that f imports, and then f. It leaves out those that
// the program has not linked.
func appendFile(
	files []*descriptorpb.FileDescriptorProto, f protoreflect.FileDescriptor, seen map[string]bool,
) []*descriptorpb.FileDescriptorProto {
	if seen[f.Path()] || f.IsPlaceholder() {
		return files
	}
	seen[f.Path()] = true
	for i := range f.Imports().Len() {
		files = appendFile(files, f.Imports().Get(i).FileDescriptor, seen)
	}
	return append(files, protodesc.ToFileDescriptorProto(f))
}

func (e *entity) Shape() *shape.Type { return e.shape }

func (e *entity) Descriptor() (files []byte, name string) {
	return e.files, string(e.descriptor.FullName())
}

// at returns the generated struct at p as a message.
func (e *entity) at(p mem.Pointer) proto.Message {
	m, _ := adapt(reflect.NewAt(e.shape.Go, p).Interface()) // Describe has checked the type
	return m
}

func (e *entity) Marshal(dst []byte, p mem.Pointer) ([]byte, error) { return marshal(dst, e.at(p)) }

func (e *entity) Unmarshal(p mem.Pointer, payload []byte) error {
	return unmarshal(e.at(p), e.shape, payload)
}

func (e *entity) Field(names []string) message.Field {
	f := &field{entity: e}
	t := e.shape
	md := e.descriptor
	for _, name := range names {
		f.stored = t.Target().Field(name)
		if f.last != nil {
			f.through = append(f.through, f.last)
		}
		f.last = md.Fields().ByNumber(protoreflect.FieldNumber(f.stored.Number))
		t = f.stored.Type
		md = f.last.Message()
	}
	return f
}
