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

// enter goes into a message. It keeps one level spare for the message's lists of
// scalars, so that nothing else need check.
func (l level) enter() (level, error) {
	if l+1 >= doc.MaxDepth {
		return 0, doc.ErrTooDeep
	}
	return l + 1, nil
}

// ToDoc leaves out the fields that the payload does, which read as their zero.
func (support) ToDoc(dst []byte, t *shape.Type, payload []byte) ([]byte, error) {
	return messageToDoc(dst, t, payload, 0)
}

func messageToDoc(dst []byte, t *shape.Type, payload []byte, depth level) ([]byte, error) {
	depth, err := depth.enter()
	if err != nil {
		return nil, err
	}
	var room [16]run
	runs, err := split(room[:0], t.Fields, payload)
	if err != nil {
		return nil, err
	}
	dst = msgp.AppendMapHeader(dst, uint32(len(runs)))
	for _, r := range runs {
		if r.field == len(t.Fields) {
			return msgp.AppendBytes(msgp.AppendString(dst, shape.Unknown), r.entries), nil
		}
		f := t.Fields[r.field]
		if dst, err = fieldToDoc(msgp.AppendString(dst, f.Name), f.Type, r.entries, depth); err != nil {
			return nil, errs.InField(f.GoName, err)
		}
	}
	return dst, nil
}

// fieldToDoc appends the value that a field's entries amount to: the last of
// them, or the merger of messages. With none, it is zero or an empty message.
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
		e, rest, _ := nextEntry(entries) // split has checked them
		if t.Kind == shape.Struct || t.Kind == shape.Time {
			e.data = concat(last.data, e.data)
		}
		last = e
		entries = rest
	}
	return valueToDoc(dst, t, last, depth)
}

// concat appends to a, which is nil or its own result. It copies only if there
// is a second part, and never writes to the payload.
func concat(a, b []byte) []byte {
	if a == nil {
		return slices.Clip(b)
	}
	return append(a, b...)
}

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
		return doc.AppendTime(dst, at), err
	}
	return appendNumber(dst, t, e.bits)
}

func listToDoc(dst []byte, elem *shape.Type, entries []byte, depth level) (_ []byte, err error) {
	header := len(dst)
	count := 0
	typ := wireType(elem)
	dst = append(dst, 0)
	elem = elem.Target()
	for len(entries) > 0 && err == nil {
		var e entry
		e, entries, _ = nextEntry(entries)
		if e.typ == typ {
			dst, err = valueToDoc(dst, elem, e, depth)
			count++
			continue
		}
		for packed := e.data; len(packed) > 0 && err == nil; count++ {
			bits, n := readBits(typ, packed)
			if n < 0 {
				return nil, doc.Malformed(protowire.ParseError(n))
			}
			packed = packed[n:]
			dst, err = appendNumber(dst, elem, bits)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case count == 0:
		return msgp.AppendNil(dst[:header]), nil
	}
	return doc.PutHeader(dst, header, count, msgp.AppendArrayHeader), nil
}

// The fields of a map's entry.
const keyField, valueField = 1, 2

// pair is an encoded key, and the same followed by its value.
type pair struct{ key, whole []byte }

func mapToDoc(dst []byte, t *shape.Type, entries []byte, depth level) ([]byte, error) {
	fields := []*shape.Field{{Number: keyField, Type: t.Key}, {Number: valueField, Type: t.Elem}}
	var pairs []pair
	for scratch := make([]byte, 0, len(entries)); len(entries) > 0; {
		var e entry
		e, entries, _ = nextEntry(entries)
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

// pairToDoc writes into room, which is empty.
func pairToDoc(room []byte, fields []*shape.Field, payload []byte, depth level) (p pair, err error) {
	var few [3]run
	runs, err := split(few[:0], fields, payload)
	if err != nil {
		return p, err
	}
	var parts [3][]byte // the key, the value, and unknown fields, which protobuf drops
	for _, r := range runs {
		parts[r.field] = r.entries
	}
	p.key, err = fieldToDoc(room, fields[0].Type, parts[0], depth)
	if err == nil {
		p.whole, err = fieldToDoc(p.key, fields[1].Type, parts[1], depth)
	}
	return p, err
}
