package protobuf

import (
	"cmp"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

func marshal(dst []byte, m proto.Message) ([]byte, error) {
	var found inspection
	if err := found.message(m.ProtoReflect(), 0); err != nil {
		return nil, err
	}
	opts := proto.MarshalOptions{Deterministic: true}
	if opts.Size(m) > doc.MaxSize {
		return nil, doc.ErrTooBig
	}
	opts.UseCachedSize = true
	out, err := opts.MarshalAppend(dst, m)
	switch {
	case err != nil:
		return nil, cmp.Or(blame(m.ProtoReflect()), refused(err))
	case found.contested:
		return unknownFirst(out[:len(dst)], m.ProtoReflect(), out[len(dst):])
	}
	return out, nil
}

func refused(err error) error { return errs.New(errs.ErrInvalid, "%w", err) }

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

// blame finds the field that the library refuses, since it does not name one
// that has invalid UTF-8.
func blame(m protoreflect.Message) (err error) {
	l := layoutOf(m)
	for _, f := range l.fields {
		if f.Cardinality() == protoreflect.Required && !m.Has(f.FieldDescriptor) {
			return errs.InField(f.goName, errs.New(errs.ErrInvalid, "it is required, and not set"))
		}
	}
	for fd, v := range m.Range {
		f := l.member(fd)
		err = eachMessage(f, v, blame)
		if err == nil && (fd.Message() == nil || fd.IsMap()) {
			_, err = marshalField(m, fd)
		}
		if err != nil {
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
		return nil, refused(err)
	}
	return entries, nil
}
