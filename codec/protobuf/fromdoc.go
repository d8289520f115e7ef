package protobuf

import (
	"encoding/binary"
	"slices"

	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// FromDoc leaves out the fields that t lacks. It writes a message's unknown
// fields first, so that to a reader who knows them, a member of a oneof among
// them gives way to one that is set.
func (support) FromDoc(dst []byte, t *shape.Type, document []byte) ([]byte, error) {
	w := writer{out: dst}
	_, err := w.message(t, document, 0)
	return w.out, err
}

// writer writes the wire format. Its methods read the value at the start of b,
// and return what follows it.
type writer struct{ out []byte }

func (w *writer) message(t *shape.Type, b []byte, depth level) ([]byte, error) {
	depth, err := depth.enter()
	if err != nil {
		return nil, err
	}
	n, b, err := doc.MapHeader(b)
	var chosen []*shape.Field
	for start := len(w.out); n > 0 && err == nil; n-- {
		var name []byte
		if name, b, err = doc.Name(b); err != nil {
			return nil, err
		}
		f := t.Field(string(name))
		switch {
		case f == nil || msgp.IsNil(b):
			_, b, err = doc.Split(b)
		case f.Name == shape.Unknown:
			b, err = w.unknown(start, b)
		case slices.ContainsFunc(chosen, f.Excludes):
			err = errs.New(errs.ErrInvalid, "another member of the oneof %s is set too", f.Oneof)
		default:
			b, err = w.field(f, b, depth)
			if f.Oneof != "" {
				chosen = append(chosen, f)
			}
		}
		if err != nil && f != nil {
			err = errs.InField(f.GoName, err)
		}
	}
	return b, err
}

func (w *writer) unknown(at int, b []byte) ([]byte, error) {
	entries, rest, err := msgp.ReadBytesZC(b)
	if err != nil {
		return nil, doc.Mismatch(b, shape.Bytes)
	}
	w.out = slices.Insert(w.out, at, entries...)
	return rest, wellFormed(entries)
}

// field writes nothing for a zero that protobuf does not tell from an unset field.
func (w *writer) field(f *shape.Field, b []byte, depth level) (rest []byte, err error) {
	number := protowire.Number(f.Number)
	switch {
	case msgp.IsNil(b):
		return b[1:], nil
	case f.Type.Kind == shape.List:
		return w.list(number, f.Type, b, depth+1)
	case f.Type.Kind == shape.Map:
		return w.mapping(number, f.Type, b, depth+1)
	}
	start := len(w.out)
	if rest, err = w.entry(number, f.Type, b, depth); err != nil || f.Type.Kind == shape.Pointer {
		return rest, err
	}
	if value := w.out[start+protowire.SizeTag(number):]; !slices.ContainsFunc(value, func(c byte) bool { return c != 0 }) {
		w.out = w.out[:start]
	}
	return rest, nil
}

// entry writes a tag and one value.
func (w *writer) entry(number protowire.Number, t *shape.Type, b []byte, depth level) (rest []byte, err error) {
	typ := wireType(t)
	w.out = protowire.AppendTag(w.out, number, typ)
	t = t.Target()
	switch typ {
	case protowire.BytesType:
		at := w.open()
		rest, err = w.content(t, b, depth)
		if err == nil {
			w.close(at)
		}
	case protowire.StartGroupType:
		rest, err = w.content(t, b, depth)
		w.out = protowire.AppendTag(w.out, number, protowire.EndGroupType)
	default:
		return w.number(typ, t, b)
	}
	return rest, err
}

func (w *writer) number(typ protowire.Type, t *shape.Type, b []byte) ([]byte, error) {
	bits, rest, err := readNumber(t, b)
	w.out = appendBits(w.out, typ, bits)
	return rest, err
}

// content writes what goes inside a length or a group.
func (w *writer) content(t *shape.Type, b []byte, depth level) ([]byte, error) {
	read := msgp.ReadStringZC
	switch t.Kind {
	case shape.Struct:
		return w.message(t, b, depth)
	case shape.Time:
		at, rest, err := doc.ReadTime(b)
		w.out = appendTimestamp(w.out, at)
		return rest, err
	case shape.Bytes:
		read = msgp.ReadBytesZC
	}
	v, rest, err := read(b)
	if err != nil {
		return nil, doc.Mismatch(b, t)
	}
	w.out = append(w.out, v...)
	return rest, nil
}

// open leaves a byte for the length of what follows, and close fills it in.
func (w *writer) open() (at int) {
	w.out = append(w.out, 0)
	return len(w.out) - 1
}

func (w *writer) close(at int) {
	var length [binary.MaxVarintLen64]byte
	w.out = slices.Replace(w.out, at, at+1, protowire.AppendVarint(length[:0], uint64(len(w.out)-at-1))...)
}

// list packs numbers, which readers accept whatever the field's options say.
func (w *writer) list(number protowire.Number, t *shape.Type, b []byte, depth level) ([]byte, error) {
	n, b, err := doc.ListHeader(b)
	if n == 0 || !packable(t) {
		for ; n > 0 && err == nil; n-- {
			b, err = w.entry(number, t.Elem, b, depth)
		}
		return b, err
	}
	w.out = protowire.AppendTag(w.out, number, protowire.BytesType)
	at := w.open()
	for typ := wireType(t); n > 0 && err == nil; n-- {
		b, err = w.number(typ, t.Elem, b)
	}
	w.close(at)
	return b, err
}

func (w *writer) mapping(number protowire.Number, t *shape.Type, b []byte, depth level) ([]byte, error) {
	n, b, err := doc.MapHeader(b)
	for ; n > 0 && err == nil; n-- {
		w.out = protowire.AppendTag(w.out, number, protowire.BytesType)
		at := w.open()
		b, err = w.entry(keyField, t.Key, b, depth)
		if err == nil {
			b, err = w.entry(valueField, t.Elem, b, depth)
		}
		w.close(at)
	}
	return b, err
}
