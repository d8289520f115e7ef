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

// FromDoc leaves out the fields that t lacks. It writes a message's unknown fields
// first. One of them may be a member of a oneof, and a reader that knows it must let
// the member that this program has set override it.
func (support) FromDoc(dst []byte, t *shape.Type, document []byte) ([]byte, error) {
	w := writer{out: dst}
	if _, err := w.message(t, document, 0); err != nil {
		return nil, err
	}
	return w.out, nil
}

// writer turns a document into the wire format. Its methods read the value at the start
// of b, and return what follows it. Once one has failed, out means nothing.
type writer struct{ out []byte }

func (w *writer) message(t *shape.Type, b []byte, depth level) ([]byte, error) {
	depth, err := depth.enter()
	if err != nil {
		return nil, err
	}
	n, b, err := doc.MapHeader(b)
	if err != nil {
		return nil, err
	}
	start := len(w.out)
	var oneofMembers []*shape.Field // those written so far
	for range n {
		var name []byte
		if name, b, err = doc.Name(b); err != nil {
			return nil, err
		}
		f := t.Field(string(name))
		if f == nil {
			if _, b, err = doc.Split(b); err != nil {
				return nil, err
			}
			continue
		}
		if msgp.IsNil(b) {
			b = b[1:]
			continue
		}
		if f.Oneof != "" {
			if slices.ContainsFunc(oneofMembers, f.Excludes) {
				return nil, errs.InField(f.GoName, errs.New(errs.ErrInvalid, "another member of the oneof %s is set too", f.Oneof))
			}
			oneofMembers = append(oneofMembers, f)
		}
		if f.Name == shape.Unknown {
			b, err = w.unknown(start, b)
		} else {
			b, err = w.field(f, b, depth)
		}
		if err != nil {
			return nil, errs.InField(f.GoName, err)
		}
	}
	return b, nil
}

// unknown inserts a message's unknown fields at w.out[at], where the message starts.
func (w *writer) unknown(at int, b []byte) ([]byte, error) {
	entries, rest, err := msgp.ReadBytesZC(b)
	if err != nil {
		return nil, doc.Mismatch(b, shape.Bytes)
	}
	if err := checkWireFormat(entries); err != nil {
		return nil, err
	}
	w.out = slices.Insert(w.out, at, entries...)
	return rest, nil
}

// field writes the entries of one field. It writes none for the zero value of a field
// that does not track presence, as the protobuf library does.
func (w *writer) field(f *shape.Field, b []byte, depth level) (rest []byte, err error) {
	number := protowire.Number(f.Number)
	switch {
	case msgp.IsNil(b):
		return b[1:], nil
	case f.Type.Kind == shape.List:
		return w.list(number, f.Type, b, depth+1)
	case f.Type.Kind == shape.Map:
		return w.mapEntries(number, f.Type, b, depth+1)
	}
	start := len(w.out)
	if rest, err = w.entry(number, f.Type, b, depth); err != nil {
		return nil, err
	}
	if f.Type.Kind == shape.Pointer {
		return rest, nil
	}
	// In every wire type, the zero value is written as zero bytes alone.
	value := w.out[start+protowire.SizeTag(number):]
	if !slices.ContainsFunc(value, func(c byte) bool { return c != 0 }) {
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
		at := w.reserveLength()
		if rest, err = w.content(t, b, depth); err != nil {
			return nil, err
		}
		w.putLength(at)
	case protowire.StartGroupType:
		if rest, err = w.content(t, b, depth); err != nil {
			return nil, err
		}
		w.out = protowire.AppendTag(w.out, number, protowire.EndGroupType)
	default:
		return w.number(typ, t, b)
	}
	return rest, nil
}

func (w *writer) number(typ protowire.Type, t *shape.Type, b []byte) ([]byte, error) {
	bits, rest, err := readNumber(t, b)
	if err != nil {
		return nil, err
	}
	w.out = appendBits(w.out, typ, bits)
	return rest, nil
}

// content writes what goes inside a length or a group.
func (w *writer) content(t *shape.Type, b []byte, depth level) ([]byte, error) {
	read := msgp.ReadStringZC
	switch t.Kind {
	case shape.Struct:
		return w.message(t, b, depth)
	case shape.Time:
		at, rest, err := doc.ReadTime(b)
		if err != nil {
			return nil, err
		}
		w.out = appendTimestamp(w.out, at)
		return rest, nil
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

// reserveLength leaves one byte for the length of what follows, and returns its place.
func (w *writer) reserveLength() (at int) {
	w.out = append(w.out, 0)
	return len(w.out) - 1
}

// putLength fills in the length at w.out[at]. What follows moves up if it needs more than a byte.
func (w *writer) putLength(at int) {
	var buffer [binary.MaxVarintLen64]byte
	length := protowire.AppendVarint(buffer[:0], uint64(len(w.out)-at-1))
	w.out = slices.Replace(w.out, at, at+1, length...)
}

// list always packs numbers, which readers accept whatever the field's options say.
func (w *writer) list(number protowire.Number, t *shape.Type, b []byte, depth level) ([]byte, error) {
	n, b, err := doc.ListHeader(b)
	if err != nil {
		return nil, err
	}
	if n == 0 || !packable(t) {
		for range n {
			if b, err = w.entry(number, t.Elem, b, depth); err != nil {
				return nil, err
			}
		}
		return b, nil
	}
	w.out = protowire.AppendTag(w.out, number, protowire.BytesType)
	at := w.reserveLength()
	typ := wireType(t)
	for range n {
		if b, err = w.number(typ, t.Elem, b); err != nil {
			return nil, err
		}
	}
	w.putLength(at)
	return b, nil
}

func (w *writer) mapEntries(number protowire.Number, t *shape.Type, b []byte, depth level) ([]byte, error) {
	n, b, err := doc.MapHeader(b)
	if err != nil {
		return nil, err
	}
	for range n {
		w.out = protowire.AppendTag(w.out, number, protowire.BytesType)
		at := w.reserveLength()
		if b, err = w.entry(keyField, t.Key, b, depth); err != nil {
			return nil, err
		}
		if b, err = w.entry(valueField, t.Elem, b, depth); err != nil {
			return nil, err
		}
		w.putLength(at)
	}
	return b, nil
}
