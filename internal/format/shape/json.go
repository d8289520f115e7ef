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
}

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

func (t *Type) stored(seen map[*Type]int) *storedType {
	if t == nil {
		return nil
	}
	s := &storedType{Kind: t.Kind, Len: t.Len, Same: seen[t], Zero: t.Zero, Wire: t.Wire}
	if s.Same > 0 {
		return s
	}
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
	var l loader
	l.load(t, &s)
	return l.err
}

type loader struct {
	structs []*Type
	open    []*Type // the structs that hold the current value directly
	err     error
}

var errMalformed = errors.New("malformed type")

// load fills t from s. It returns t, or the earlier struct that s stands for.
func (l *loader) load(t *Type, s *storedType) *Type {
	switch {
	case s == nil || s.Kind == 0 || s.Len < 0 || s.Same < 0 || s.Same > len(l.structs),
		s.Same > 0 && slices.Contains(l.open, l.structs[s.Same-1]):
		l.err = errMalformed
		return t
	case s.Same > 0:
		return l.structs[s.Same-1]
	}
	*t = Type{Kind: s.Kind, Len: s.Len, Zero: s.Zero, Wire: s.Wire, Was: make([]Kind, len(s.Was))}
	for i, name := range s.Was {
		l.err = errors.Join(l.err, t.Was[i].UnmarshalText([]byte(name)))
	}
	defer func(open []*Type) { l.open = open }(l.open)
	if t.Nullable() {
		l.open = nil
	}
	switch t.Kind {
	case Map:
		t.Key = l.load(new(Type), s.Key)
		t.Elem = l.load(new(Type), s.Elem)
	case Pointer, List:
		t.Elem = l.load(new(Type), s.Elem)
	case Struct:
		l.structs = append(l.structs, t)
		l.open = append(l.open, t)
		for _, f := range s.Fields {
			t.Fields = append(t.Fields, &Field{Name: f.Name, GoName: f.Name, Number: f.Number, Oneof: f.Oneof, Type: l.load(new(Type), &f.storedType)})
		}
	}
	return t
}
