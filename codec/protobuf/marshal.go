package protobuf

import (
	"cmp"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// marshal appends m in the wire format, unless it could not be read back.
func marshal(dst []byte, m proto.Message) ([]byte, error) {
	var check checker
	if err := check.message(m.ProtoReflect(), 0); err != nil {
		return nil, err
	}
	opts := proto.MarshalOptions{Deterministic: true}
	if opts.Size(m) > doc.MaxSize {
		return nil, doc.ErrTooBig
	}
	opts.UseCachedSize = true
	out, err := opts.MarshalAppend(dst, m)
	if err != nil {
		return nil, cmp.Or(findRefusedField(m.ProtoReflect()), asInvalid(err))
	}
	if check.oneofWithUnknown {
		return unknownFirst(out[:len(dst)], m.ProtoReflect(), out[len(dst):])
	}
	return out, nil
}

func asInvalid(err error) error { return errs.New(errs.ErrInvalid, "%w", err) }

// unknownFirst rewrites a payload with the unknown fields of each message ahead
// of the others. The library writes them last, where a newer program's member of
// a oneof would override the one that this program has set.
func unknownFirst(dst []byte, m protoreflect.Message, payload []byte) ([]byte, error) {
	t, err := layoutOf(m).shape()
	if err != nil {
		return nil, err
	}
	document, err := support{}.ToDoc(nil, t, payload)
	if err != nil {
		return nil, err
	}
	return support{}.FromDoc(dst, t, document)
}

// findRefusedField returns an error that names the field for which the library refused
// m, or nil if it finds none. The library's own error for invalid UTF-8 names no field.
func findRefusedField(m protoreflect.Message) error {
	l := layoutOf(m)
	for _, f := range l.fields {
		if f.Cardinality() == protoreflect.Required && !m.Has(f.FieldDescriptor) {
			return errs.InField(f.goName, errs.New(errs.ErrInvalid, "it is required, and not set"))
		}
	}
	for fd, v := range m.Range {
		f := l.member(fd)
		if err := eachMessage(f, v, findRefusedField); err != nil {
			return errs.InField(f.goName, err)
		}
		if fd.Message() != nil && !fd.IsMap() {
			continue // it holds only messages, which have passed
		}
		if _, err := marshalField(m, fd); err != nil {
			return errs.InField(f.goName, err)
		}
	}
	return nil
}

// marshalField returns the entries of one field that is set.
func marshalField(m protoreflect.Message, fd protoreflect.FieldDescriptor) ([]byte, error) {
	alone := m.New()
	alone.Set(fd, m.Get(fd))
	entries, err := proto.MarshalOptions{AllowPartial: true, Deterministic: true}.Marshal(alone.Interface())
	if err != nil {
		return nil, asInvalid(err)
	}
	return entries, nil
}
