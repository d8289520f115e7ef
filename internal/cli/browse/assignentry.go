package browse

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// mapEntry is the one entry of a map that an assignment such as Labels.env=prod changes.
type mapEntry struct {
	keyType *shape.Type
	// key and value are in msgpack. A nil value removes the entry.
	key, value []byte
	// tuple is the key in the one form that equal keys share.
	tuple []byte
}

// cutMapKey splits a path after its first map. Without one, the field is the whole path.
func cutMapKey(t *shape.Type, path string) (field, key string, found bool) {
	for i, c := range path {
		if c != '.' {
			continue
		}
		_, inner, err := t.Lookup(path[:i])
		if err == nil && inner.Target().Kind == shape.Map {
			return path[:i], path[i+1:], true
		}
	}
	return path, "", false
}

// readEntry reads the key and the value of an entry in a map of type t. As in a condition,
// null stands for a key that is missing.
func readEntry(in *jsondoc.Input, t *shape.Type, key, text string) (_ *mapEntry, err error) {
	valueKind := t.Elem.Element().Kind
	if strings.Contains(key, ".") && (valueKind == shape.Struct || valueKind == shape.Map) {
		return nil, errs.New(errs.ErrInvalid, "it is inside a map's value: set that whole value, as JSON")
	}
	entry := &mapEntry{keyType: t.Key}
	entry.key, err = in.ParseArgument(t.Key, key)
	if err != nil {
		return nil, err
	}
	entry.tuple, err = doc.AppendTuple(nil, t.Key, entry.key)
	if err != nil {
		return nil, err
	}
	if text == "null" {
		return entry, nil
	}
	entry.value, err = operand(in, t.Elem, text)
	return entry, err
}

// setIn returns a copy of a map, which may be nil, with the entry changed.
func (e *mapEntry) setIn(encoded []byte) ([]byte, error) {
	var pairs [][]byte
	if e.value != nil {
		pairs = append(pairs, slices.Concat(e.key, e.value))
	}
	if msgp.IsNil(encoded) && e.value == nil {
		return encoded, nil
	}
	if msgp.IsNil(encoded) {
		return doc.AppendSorted(nil, pairs), nil
	}
	err := doc.Pairs(encoded, func(key, value []byte) error {
		tuple, err := doc.AppendTuple(nil, e.keyType, key)
		if err != nil {
			return err
		}
		if !bytes.Equal(tuple, e.tuple) {
			pairs = append(pairs, slices.Concat(key, value))
		}
		return nil
	})
	return doc.AppendSorted(nil, pairs), err
}
