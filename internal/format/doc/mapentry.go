package doc

import (
	"bytes"
	"slices"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// mapEntry is the entry of a map that a step goes into.
type mapEntry struct {
	keyType *shape.Type
	// key is a tuple, since msgpack has several encodings of one value.
	key []byte
}

// Entry extends a path that leads to a map: to the value under a key and then, unless field is
// empty, to that stored field of it. The key is given as its text, which is not empty, and as
// a tuple. A missing entry is nil. Elements is as for [Resolve].
func (p *Path) Entry(text string, key []byte, field string, elements bool) (_ *Path, err error) {
	into := step{name: text, zero: Nil, entry: &mapEntry{keyType: p.Type.Key, key: key}}
	entry := &Path{Name: p.Name + "." + text, Many: p.Many, Nullable: true, steps: append(slices.Clip(p.steps), into)}
	t := p.Type.Elem
	if field != "" {
		entry.Name += "." + field
		t, err = entry.enterFields(t, field)
		if err != nil {
			return nil, err
		}
	}
	entry.end(t, elements)
	return entry, nil
}

// InMap reports whether the path goes through a map's key.
func (p *Path) InMap() bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return s.entry != nil })
}

// search returns the n entries in b from the wanted value onwards, or nil in msgpack.
func (m *mapEntry) search(b []byte, n int) ([]byte, error) {
	var buffer [64]byte
	for range n {
		encoded, value, err := Split(b)
		if err != nil {
			return nil, err
		}
		key, err := AppendTuple(buffer[:0], m.keyType, encoded)
		if err != nil {
			return nil, err
		}
		if bytes.Equal(key, m.key) {
			return value, nil
		}
		if _, b, err = Split(value); err != nil {
			return nil, err
		}
	}
	return Nil, nil
}
