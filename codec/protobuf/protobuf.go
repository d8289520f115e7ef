// Package protobuf stores protobuf messages as entities. Import it for its side
// effect, and give a message its tags with mapper.Tag:
//
//	import _ "github.com/kvmap/kvmap/codec/protobuf"
//
//	users, err := mapper.Register[pb.User, int64](ctx, db,
//		mapper.Tag("_", "entity=users"), mapper.Tag("Id", "key,auto"), mapper.Tag("Email", "unique"))
//
// It takes messages from google.golang.org/protobuf, with the open or the opaque
// API, and from the older generator in github.com/golang/protobuf. A message
// comes back equal under proto.Equal, unknown fields and extensions included.
//
// Fields are named as their getters, without Get. A Timestamp counts as a time.
// A field that tracks presence compares as a pointer does: nil where it is not
// set, whatever its default.
package protobuf

import (
	"reflect"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/message"
)

func init() {
	codec.Register(Codec{})
	message.Register(support{})
}

// support implements message.Support, through which package mapper uses this package
// without importing it.
type support struct{}

// Codec gives the payloads that messages have in the store: the wire format.
type Codec struct{}

// Name returns "protobuf".
func (Codec) Name() string { return record.Protobuf }

// Marshal encodes a message, with its maps in order. It refuses one that would
// not come back equal, or that lacks a required field.
func (Codec) Marshal(v any) ([]byte, error) {
	m, err := adapt(v)
	if err != nil {
		return nil, err
	}
	return marshal([]byte{}, m)
}

// Unmarshal replaces the message that v points to.
func (Codec) Unmarshal(data []byte, v any) error {
	m, err := adapt(v)
	if err != nil {
		return err
	}
	t, err := layoutOf(m.ProtoReflect()).shape()
	if err != nil {
		return err
	}
	return unmarshal(m, t, data)
}

// adapt returns a pointer to a struct from either generator as a message.
func adapt(v any) (proto.Message, error) {
	if p := reflect.ValueOf(v); p.Kind() == reflect.Pointer && !p.IsNil() {
		switch m := v.(type) {
		case proto.Message:
			return m, nil
		case oldMessage:
			return protoadapt.MessageV2Of(m), nil
		}
	}
	return nil, errs.New(errs.ErrInvalid,
		"the protobuf codec needs a pointer to a generated message, and this %T is nil or not one", v)
}

// oldMessage is what the generator in github.com/golang/protobuf wrote.
type oldMessage interface {
	protoadapt.MessageV1
	Descriptor() ([]byte, []int)
}

// unmarshal accepts a missing required field: records written before the field
// was added must stay readable.
func unmarshal(m proto.Message, t *shape.Type, payload []byte) error {
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(payload, m); err != nil {
		return doc.Malformed(err)
	}
	return checkWidths(t.Fields, payload)
}
