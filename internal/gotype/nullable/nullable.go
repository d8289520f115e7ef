// Package nullable recognises wrappers: structs, such as sql.NullString, whose Valid
// flag says whether they hold a value. A wrapper is stored and compared as a pointer.
package nullable

import (
	"database/sql/driver"
	"encoding"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Wrapper describes one wrapper type.
type Wrapper struct {
	// Value is the type of what it holds.
	Value reflect.Type
	// ValueName is the name of the field that holds it, or "" if several do.
	ValueName string

	valid  []int   // the index of the flag, as in reflect.StructField
	fields [][]int // and those of the other fields
	// infinite is set for a time that may be infinite: see infinity.go.
	infinite bool
}

var known sync.Map // of reflect.Type to *Wrapper

// Of returns the description of t, or nil if it is no wrapper.
func Of(t reflect.Type) *Wrapper {
	if t.Kind() != reflect.Struct {
		return nil
	}
	w, ok := known.Load(t)
	if !ok {
		w, _ = known.LoadOrStore(t, describe(t))
	}
	return w.(*Wrapper)
}

// nullName matches NullString, Null[T] and Nullable[T], and not Nullifier.
var nullName = regexp.MustCompile(`^[Nn]ull(able)?($|[A-Z\[])`)

// describe takes a struct for a wrapper only if it says so, by its name or by how it
// passes itself to SQL. In any other, such as {Code string; Valid bool}, Valid is data.
func describe(t reflect.Type) *Wrapper {
	flag, others := split(t, nil)
	if flag == nil || len(others) == 0 || hasOwnForm(t) {
		return nil
	}
	fromPgx := isPgtype(t)
	if !fromPgx && (len(others) > 1 || !nullName.MatchString(t.Name()) && !zeroIsSQLNull(t)) {
		return nil
	}
	w := &Wrapper{valid: flag, infinite: fromPgx && isInfiniteTime(others)}
	for i, f := range others {
		w.fields = append(w.fields, f.Index)
		others[i] = reflect.StructField{Name: f.Name, Type: f.Type}
	}
	if len(others) > 1 && !w.infinite {
		w.Value = reflect.StructOf(others)
		return w
	}
	w.Value = others[0].Type
	w.ValueName = others[0].Name
	return w
}

// split returns the index of a struct's Valid flag, and its other fields. It looks through
// structs that only embed another. There is no flag if a field is unexported or has a kv tag.
func split(t reflect.Type, outer []int) (flag []int, others []reflect.StructField) {
	for f := range t.Fields() {
		f.Index = slices.Concat(outer, f.Index)
		_, tagged := f.Tag.Lookup("kv")
		switch {
		case tagged || !f.IsExported():
			return nil, nil
		case f.Anonymous && t.NumField() == 1 && f.Type.Kind() == reflect.Struct:
			return split(f.Type, f.Index)
		case f.Name == "Valid" && f.Type.Kind() == reflect.Bool:
			flag = f.Index
		default:
			others = append(others, f)
		}
	}
	return flag, others
}

func isPgtype(t reflect.Type) bool {
	return strings.HasPrefix(t.PkgPath(), "github.com/jackc/pgx/") && strings.HasSuffix(t.PkgPath(), "/pgtype")
}

// hasOwnForm reports whether t has marshalling methods that may do more than show its
// value, such as encrypt it. Those of the libraries of wrappers are known not to.
func hasOwnForm(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	if p.Implements(reflect.TypeFor[encoding.BinaryUnmarshaler]()) {
		return t.PkgPath() != "github.com/google/uuid"
	}
	saysNull := nullName.MatchString(t.Name()) || strings.Contains(t.PkgPath(), "/null")
	return p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) && !saysNull && !isPgtype(t)
}

// zeroIsSQLNull reports whether the zero value of t is NULL to database/sql.
func zeroIsSQLNull(t reflect.Type) (isNull bool) {
	valuer, ok := reflect.TypeAssert[driver.Valuer](reflect.New(t))
	if !ok {
		return false
	}
	defer func() {
		if recover() != nil {
			isNull = false
		}
	}()
	value, err := valuer.Value()
	return value == nil && err == nil
}

// Valid reports whether the wrapper v is not null.
func (w *Wrapper) Valid(v reflect.Value) bool { return v.FieldByIndex(w.valid).Bool() }

var errNullWithValue = errors.New("it holds a value and Valid is false, so the value would be lost: set Valid, or use the zero value for null")

// CheckNull returns an error if v, which is not valid, holds a value all the same.
func (w *Wrapper) CheckNull(v reflect.Value) error {
	for _, index := range w.fields {
		if !isZero(v.FieldByIndex(index)) {
			return errNullWithValue
		}
	}
	return nil
}

// isZero also takes an empty slice, and a time or a decimal that says that it is zero.
func isZero(v reflect.Value) bool {
	if v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0 {
		return true
	}
	zeroer, ok := reflect.TypeAssert[interface{ IsZero() bool }](v)
	return ok && zeroer.IsZero()
}

// Get returns what the valid wrapper v holds. It is addressable if v is.
func (w *Wrapper) Get(v reflect.Value) (reflect.Value, error) {
	first := v.FieldByIndex(w.fields[0])
	switch {
	case len(w.fields) == 1:
		return first, nil
	case w.infinite:
		return joinInfinity(first, v.FieldByIndex(w.fields[1]))
	}
	value := reflect.New(w.Value).Elem()
	for i, index := range w.fields {
		value.Field(i).Set(v.FieldByIndex(index))
	}
	return value, nil
}

// Set makes v, which is a zero wrapper, valid and gives it a value.
func (w *Wrapper) Set(v, value reflect.Value) {
	v.FieldByIndex(w.valid).SetBool(true)
	first := v.FieldByIndex(w.fields[0])
	switch {
	case len(w.fields) == 1:
		first.Set(value)
	case w.infinite:
		splitInfinity(first, v.FieldByIndex(w.fields[1]), value)
	default:
		for i, index := range w.fields {
			v.FieldByIndex(index).Set(value.Field(i))
		}
	}
}
