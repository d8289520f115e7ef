package protobuf_test

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/kvmap/kvmap/codec/protobuf/internal/oldpb"
	"github.com/kvmap/kvmap/codec/protobuf/internal/testpb"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

func TestFieldsAreNamedAndTypedAsTheirGetters(t *testing.T) {
	for _, m := range kinds {
		for _, f := range describe(m, nil).Shape().Fields {
			getter, ok := reflect.TypeOf(m).MethodByName("Get" + f.GoName)
			switch leaf := f.Type.Target(); {
			case f.Name == shape.Unknown:
			case !ok:
				t.Errorf("%T has no Get%s", m, f.GoName)
			case leaf.Kind == shape.Time && leaf.Go != reflect.TypeFor[time.Time](),
				leaf.Kind < shape.Time && leaf.Go != getter.Type.Out(0):
				t.Errorf("%T: field %s is a %s", m, f.GoName, leaf.Go)
			}
		}
	}
}

func TestFieldsWithPresenceArePointers(t *testing.T) {
	for m, fields := range map[protoadapt.MessageV1]map[string]string{
		&testpb.Every{}: {
			"Id": "int64", "Maybe": "*int32", "Word": "*string", "At": "*time", "Part": "*struct", "Color": "int32",
			"Times": "[]*time", "Blobs": "map[bool]bytes", "Next.Next.Children.Data": "bytes",
		},
		&testpb.Classic{}: {"Id": "*int64", "Loose": "[]uint32", "Row.Cell": "*int32"},
		&testpb.Opaque{}:  {"Id": "*string", "Implicit": "int32", "Delimited.Size": "int32"},
		&oldpb.Account{}:  {"Opened": "*time", "Guardian.Email": "*string"},
	} {
		for path, want := range fields {
			if _, got, err := describe(m, nil).Shape().Lookup(path); err != nil || got.String() != want {
				t.Errorf("%T: %s is %v, %v; want %s", m, path, got, err, want)
			}
		}
	}
}

func TestANameAppliesToOnePath(t *testing.T) {
	every := describe(&testpb.Every{}, map[string]string{"Text": "t", "Part.Name": "n"}).Shape()
	for path, want := range map[string][]string{"Next.Text": {"Next", "t"}, "Part.Name": {"Part", "n"}, "Piece.Name": {"Piece", "Name"}} {
		if got, _, _ := every.Lookup(path); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is stored as %v", path, got)
		}
	}
	if _, err := support.Describe(reflect.TypeFor[testpb.Part](), map[string]string{"Name": "Size"}); !errors.Is(err, errs.ErrInvalid) {
		t.Errorf("two fields with one name: %v", err)
	}
}

type handWritten struct{}

func (*handWritten) ProtoMessage() {}

func TestOnlyGeneratedMessagesAreDescribed(t *testing.T) {
	for _, goType := range []reflect.Type{reflect.TypeFor[handWritten](), reflect.TypeFor[dynamicpb.Message]()} {
		if _, err := support.Describe(goType, nil); err == nil {
			t.Errorf("%s was accepted", goType)
		}
	}
}

func TestTheDescriptorAloneReadsAPayload(t *testing.T) {
	at := timestamppb.New(time.Unix(1, 0))
	for _, m := range []protoadapt.MessageV1{testpb.Opaque_builder{At: at}.Build(), &oldpb.Account{Opened: at}} {
		files, name := describe(m, nil).Descriptor()
		set := new(descriptorpb.FileDescriptorSet)
		found := must(must(protodesc.NewFiles(must(set, proto.Unmarshal(files, set)))).FindDescriptorByName(protoreflect.FullName(name)))
		got := dynamicpb.NewMessage(found.(protoreflect.MessageDescriptor))
		payload := must(wire.Marshal(m))
		if err := wire.Unmarshal(payload, got); err != nil || got.GetUnknown() != nil || !bytes.Equal(must(wire.Marshal(got)), payload) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestFieldsMoveInTheDocumentsForm(t *testing.T) {
	for _, kind := range kinds {
		entity := describe(kind, nil)
		t.Run(reflect.TypeOf(kind).Elem().Name(), rapid.MakeCheck(func(t *rapid.T) {
			from := random(t, kind)
			to := random(t, kind)
			document := toDoc(entity.Shape(), from)
			for _, f := range entity.Shape().Fields[:len(entity.Shape().Fields)-1] {
				field := entity.Field([]string{f.Name})
				got := must(field.Append(nil, reflect.ValueOf(from).UnsafePointer()))
				if rest := must(must(doc.Resolve(entity.Shape(), f.Name, false)).Value(document)); !bytes.HasPrefix(rest, got) {
					t.Fatalf("%s is %x, and in the document %x", f.Name, got, rest)
				}
				if err := field.Set(reflect.ValueOf(to).UnsafePointer(), got); err != nil {
					t.Fatal(err)
				}
			}
			protoadapt.MessageV2Of(to).ProtoReflect().SetUnknown(protoadapt.MessageV2Of(from).ProtoReflect().GetUnknown())
			if !equal(to, from) {
				t.Fatalf("got %v, want %v", to, from)
			}
		}))
	}
}

func TestSettingANestedField(t *testing.T) {
	m := &testpb.Every{}
	size := describe(m, nil).Field([]string{"Next", "Part", "Size"})
	p := reflect.ValueOf(m).UnsafePointer()
	if err := size.Set(p, doc.Nil); err != nil || m.Next != nil {
		t.Errorf("clearing it gave %v, %v", m, err)
	}
	if err := size.Set(p, msgp.AppendInt64(nil, 1<<31)); !errors.Is(err, errs.ErrSchema) || m.Next != nil {
		t.Errorf("a number that does not fit gave %v, %v", m, err)
	}
	if err := size.Set(p, msgp.AppendInt(nil, 7)); err != nil || m.GetNext().GetPart().GetSize() != 7 {
		t.Errorf("setting it gave %v, %v", m, err)
	}
}
