package cond

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// cutAtMap splits a path into the first map field of t on it, and what follows that.
func cutAtMap(t *shape.Type, path string) (mapName, rest string, found bool) {
	for i, c := range path {
		if c != '.' {
			continue
		}
		_, field, err := t.Lookup(path[:i])
		if err != nil {
			break
		}
		if field.Element().Kind == shape.Map {
			return path[:i], path[i+1:], true
		}
	}
	return "", "", false
}

// WithoutMapKey returns a path with a star in place of what follows its first map.
func WithoutMapKey(t *shape.Type, path string) string {
	if mapName, _, found := cutAtMap(t, path); found {
		return mapName + ".*"
	}
	return path
}

// resolveInMap returns the field at a path that starts with a key of the named map.
func (fs *Fields) resolveInMap(mapName, path string) (*Field, error) {
	f, err := fs.Resolve(mapName)
	for more := true; more && err == nil; {
		f, path, more, err = f.enterMap(path)
	}
	return f, err
}

// enterMap follows a path from a map field, as far as its end or the next map.
func (f *Field) enterMap(path string) (_ *Field, rest string, more bool, err error) {
	declared := f.declared.Element().Elem
	// Values without parts leave the whole path to the key, which may then have dots.
	text, field, hasField := path, "", false
	inner := declared.Element().Kind
	if inner == shape.Struct || inner == shape.Map {
		text, field, hasField = strings.Cut(path, ".")
	}
	key, err := mapKey(text, f.elements.Type.Key)
	if err != nil {
		return nil, "", false, err
	}
	var storedNames []string
	if inner == shape.Map {
		rest = field
		more = hasField
	} else if hasField {
		if mapName, after, found := cutAtMap(declared, field); found {
			field = mapName
			rest = after
			more = true
		}
		storedNames, declared, err = declared.Lookup(field)
		if err != nil {
			return nil, "", false, err
		}
	}
	stored := strings.Join(storedNames, ".")
	var whole, elements *doc.Path
	if whole, err = f.elements.Entry(text, key, stored, false); err != nil {
		return nil, "", false, err
	}
	elements, _ = f.elements.Entry(text, key, stored, true) // the name has just resolved
	return newField(whole, elements, declared), rest, more, nil
}

// mapKey returns the tuple of the key of type t that a path spells.
func mapKey(text string, t *shape.Type) ([]byte, error) {
	if text == "" {
		return nil, invalid("the map's key is missing from the path")
	}
	value := reflect.ValueOf(text)
	stored := &shape.Type{Kind: t.Kind}
	switch {
	case t.Kind.Signed():
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			value = reflect.ValueOf(n)
		}
	case t.Kind.Unsigned():
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			value = reflect.ValueOf(n)
		}
	case t.Kind == shape.Bool && (text == "true" || text == "false"):
		value = reflect.ValueOf(text == "true")
	}
	key := appendScalar(nil, value, stored)
	if key == nil {
		return nil, invalid("%v is not a key of this map, whose keys are of type %s", errs.PrivateValue(strconv.Quote(text)), t)
	}
	return key, nil
}
