package protobuf

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// level is the number of messages, lists and maps around a value.
type level int

// enter returns the level inside a message. It keeps one level spare for the message's
// lists of scalars, so that lists and maps need no check of their own.
func (l level) enter() (level, error) {
	if l+1 >= doc.MaxDepth {
		return 0, doc.ErrTooDeep
	}
	return l + 1, nil
}

// ToDoc leaves out the fields that the payload leaves out. They read as their zero.
func (support) ToDoc(dst []byte, t *shape.Type, payload []byte) ([]byte, error) {
	return messageToDoc(dst, t, payload, 0)
}

func messageToDoc(dst []byte, t *shape.Type, payload []byte, depth level) ([]byte, error) {
	depth, err := depth.enter()
	if err != nil {
		return nil, err
	}
	var buffer [16]fieldRun
	runs, err := splitByField(buffer[:0], t.Fields, payload)
	if err != nil {
		return nil, err
	}
	dst = msgp.AppendMapHeader(dst, uint32(len(runs)))
	for _, r := range runs {
		if r.field == len(t.Fields) { // the unknown fields, which come last
			dst = msgp.AppendString(dst, shape.Unknown)
			return msgp.AppendBytes(dst, r.entries), nil
		}
		f := t.Fields[r.field]
		dst = msgp.AppendString(dst, f.Name)
		if dst, err = fieldToDoc(dst, f.Type, r.entries, depth); err != nil {
			return nil, errs.InField(f.GoName, err)
		}
	}
	return dst, nil
}

// fieldToDoc appends the value of a field, given all its entries. By protobuf's rules,
// the last entry of a scalar wins, and those of a message are merged. With no entries,
// the value is zero or an empty message.
func fieldToDoc(dst []byte, t *shape.Type, entries []byte, depth level) ([]byte, error) {
	t = t.Target()
	switch t.Kind {
	case shape.List:
		return listToDoc(dst, t.Elem, entries, depth+1)
	case shape.Map:
		return mapToDoc(dst, t, entries, depth+1)
	}
	var last entry
	for len(entries) > 0 {
		e, rest, _ := nextEntry(entries) // splitByField has checked them
		if t.Kind == shape.Struct || t.Kind == shape.Time {
			e.data = concat(last.data, e.data)
		}
		last = e
		entries = rest
	}
	return valueToDoc(dst, t, last, depth)
}

// concat joins the parts of a message, which merges them. The argument a is nil or an
// earlier result. It copies only if there is a second part, and never writes to the payload.
func concat(a, b []byte) []byte {
	if a == nil {
		return slices.Clip(b)
	}
	return append(a, b...)
}

// valueToDoc appends the value of one entry, where t is no pointer, list or map.
func valueToDoc(dst []byte, t *shape.Type, e entry, depth level) ([]byte, error) {
	switch t.Kind {
	case shape.String:
		return msgp.AppendStringFromBytes(dst, e.data), nil
	case shape.Bytes:
		return msgp.AppendBytes(dst, e.data), nil
	case shape.Struct:
		return messageToDoc(dst, t, e.data, depth)
	case shape.Time:
		at, err := readTimestamp(e.data)
		if err != nil {
			return nil, err
		}
		return doc.AppendTime(dst, at), nil
	}
	return appendNumber(dst, t, e.bits)
}

// listToDoc appends a list, or nil for an empty one. Each entry holds either one element
// or several packed numbers.
func listToDoc(dst []byte, elem *shape.Type, entries []byte, depth level) (_ []byte, err error) {
	typ := wireType(elem)
	elem = elem.Target()
	header := len(dst)
	dst = append(dst, 0) // for PutHeader
	count := 0
	for len(entries) > 0 {
		var e entry
		e, entries, _ = nextEntry(entries) // splitByField has checked them
		if e.typ == typ {
			if dst, err = valueToDoc(dst, elem, e, depth); err != nil {
				return nil, err
			}
			count++
			continue
		}
		packed := e.data
		for len(packed) > 0 {
			bits, n := readBits(typ, packed)
			if n < 0 {
				return nil, doc.Malformed(protowire.ParseError(n))
			}
			if dst, err = appendNumber(dst, elem, bits); err != nil {
				return nil, err
			}
			packed = packed[n:]
			count++
		}
	}
	if count == 0 {
		return msgp.AppendNil(dst[:header]), nil
	}
	return doc.PutHeader(dst, header, count, msgp.AppendArrayHeader), nil
}

// In the wire format, each entry of a map is a message with these two fields.
const (
	keyField   = 1
	valueField = 2
)

// pair is one entry of a map, in msgpack.
type pair struct {
	key   []byte
	whole []byte // the key followed by the value
}

// mapToDoc appends a map in the order of its encoded keys.
func mapToDoc(dst []byte, t *shape.Type, entries []byte, depth level) ([]byte, error) {
	fields := []*shape.Field{{Number: keyField, Type: t.Key}, {Number: valueField, Type: t.Elem}}
	var pairs []pair
	scratch := make([]byte, 0, len(entries)) // the pairs share it, one after another
	for len(entries) > 0 {
		var e entry
		e, entries, _ = nextEntry(entries) // splitByField has checked them
		p, err := pairToDoc(scratch, fields, e.data, depth)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, p)
		scratch = p.whole[len(p.whole):]
	}
	slices.Reverse(pairs) // of equal keys, the last one counts
	slices.SortStableFunc(pairs, func(a, b pair) int { return bytes.Compare(a.key, b.key) })
	pairs = slices.CompactFunc(pairs, func(a, b pair) bool { return bytes.Equal(a.key, b.key) })
	dst = msgp.AppendMapHeader(dst, uint32(len(pairs)))
	for _, p := range pairs {
		dst = append(dst, p.whole...)
	}
	return dst, nil
}

// pairToDoc converts one entry of a map. It writes to the capacity of scratch, which is empty.
func pairToDoc(scratch []byte, fields []*shape.Field, payload []byte, depth level) (pair, error) {
	var buffer [3]fieldRun
	runs, err := splitByField(buffer[:0], fields, payload)
	if err != nil {
		return pair{}, err
	}
	var parts [3][]byte // the key, the value, and unknown fields, which protobuf drops
	for _, r := range runs {
		parts[r.field] = r.entries
	}
	key, err := fieldToDoc(scratch, fields[0].Type, parts[0], depth)
	if err != nil {
		return pair{}, err
	}
	whole, err := fieldToDoc(key, fields[1].Type, parts[1], depth)
	if err != nil {
		return pair{}, err
	}
	return pair{key: key, whole: whole}, nil
}
