package shape

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// storedType is a Type in the catalog. A struct is written out where it first
// appears and numbered in that order, from 1; later uses give the number.
type storedType struct {
	Kind   Kind          `json:"kind"`
	Len    int           `json:"len,omitempty"`
	Key    *storedType   `json:"key,omitempty"`
	Elem   *storedType   `json:"elem,omitempty"`
	Fields []storedField `json:"fields,omitempty"`
	Same   int           `json:"same,omitempty"`
	Was    []string      `json:"was,omitempty"`
	Zero   []byte        `json:"zero,omitempty"`
	Wire   string        `json:"wire,omitempty"`

	WasPlain  bool `json:"wasPlain,omitempty"`
	Converted bool `json:"converted,omitempty"`
}

// storedField is a Field in the catalog. The members of its type sit beside its name.
type storedField struct {
	Name   string `json:"name"`
	Number int32  `json:"number,omitempty"`
	Oneof  string `json:"oneof,omitempty"`
	storedType
}

// MarshalText returns the kind's name.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a kind's name.
func (k *Kind) UnmarshalText(name []byte) error {
	i := slices.Index(kindNames, string(name))
	if i <= 0 {
		return fmt.Errorf("unknown kind %q", name)
	}
	*k = Kind(i)
	return nil
}

// MarshalJSON returns the catalog's form of t.
func (t *Type) MarshalJSON() ([]byte, error) { return json.Marshal(t.stored(map[*Type]int{})) }

// stored returns the catalog's form of t. Seen has the numbers of the structs
// that are written out already.
func (t *Type) stored(seen map[*Type]int) *storedType {
	if t == nil {
		return nil
	}
	s := &storedType{Kind: t.Kind, Len: t.Len, Same: seen[t], Zero: t.Zero, Wire: t.Wire, WasPlain: t.WasPlain}
	if s.Same > 0 {
		return s
	}
	s.Converted = t.Converted
	if t.Kind == Struct {
		seen[t] = len(seen) + 1
	}
	s.Key = t.Key.stored(seen)
	s.Elem = t.Elem.stored(seen)
	for _, k := range t.Was {
		s.Was = append(s.Was, k.String())
	}
	for _, f := range t.Fields {
		s.Fields = append(s.Fields, storedField{f.Name, f.Number, f.Oneof, *f.Type.stored(seen)})
	}
	return s
}

// UnmarshalJSON reads the catalog's form.
func (t *Type) UnmarshalJSON(data []byte) error {
	var s storedType
	if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	_, err := new(loader).load(t, &s, nil)
	return err
}

// loader turns the catalog's form back into a Type. It does not trust its input,
// which may be damaged or come from an import file.
type loader struct {
	structs []*Type // in the order that storedType.Same counts them
}

var errMalformed = errors.New("malformed type")

// load fills t from s and returns t, or returns the earlier struct that s refers to.
//
// Enclosing lists the structs that hold this value with nothing nullable between.
// A reference to one of them is refused, since its values would never end.
func (l *loader) load(t *Type, s *storedType, enclosing []*Type) (*Type, error) {
	if s == nil || s.Kind == 0 || s.Len < 0 || s.Same < 0 || s.Same > len(l.structs) {
		return nil, errMalformed
	}
	if s.Same > 0 {
		same := l.structs[s.Same-1]
		if slices.Contains(enclosing, same) {
			return nil, errMalformed
		}
		return same, nil
	}
	*t = Type{Kind: s.Kind, Len: s.Len, Zero: s.Zero, Wire: s.Wire, Was: make([]Kind, len(s.Was))}
	t.WasPlain = s.WasPlain
	t.Converted = s.Converted
	if t.WasPlain && (s.Kind != Pointer || s.Elem == nil || s.Elem.Kind >= Pointer || s.Elem.Same > 0) {
		return nil, errMalformed
	}
	for i, name := range s.Was {
		if err := t.Was[i].UnmarshalText([]byte(name)); err != nil {
			return nil, err
		}
	}
	if t.Nullable() {
		enclosing = nil
	}
	if err := l.loadParts(t, s, enclosing); err != nil {
		return nil, err
	}
	return t, nil
}

// loadParts fills in the key, element or fields of t, as its kind has them.
func (l *loader) loadParts(t *Type, s *storedType, enclosing []*Type) (err error) {
	switch t.Kind {
	case Map:
		if t.Key, err = l.load(new(Type), s.Key, enclosing); err != nil {
			return err
		}
		t.Elem, err = l.load(new(Type), s.Elem, enclosing)
		return err
	case Pointer, List:
		t.Elem, err = l.load(new(Type), s.Elem, enclosing)
		return err
	case Struct:
		l.structs = append(l.structs, t)
		enclosing = append(enclosing, t)
		for _, f := range s.Fields {
			fieldType, err := l.load(new(Type), &f.storedType, enclosing)
			if err != nil {
				return err
			}
			t.Fields = append(t.Fields, &Field{Name: f.Name, GoName: f.Name, Number: f.Number, Oneof: f.Oneof, Type: fieldType})
		}
	}
	return nil
}
