package plan

import (
	"fmt"
	"reflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/method"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// ErrFormVaries is the error for comparing a value that is not stored the same way twice.
var ErrFormVaries = errs.New(errs.ErrInvalid, "its stored form differs each time, as an encrypted one does, "+
	"so it cannot be a key, unique, or compared: use a field with a hash of it")

// Conversions are those that the application has given, by the type that they convert.
type Conversions map[reflect.Type]*Conversion

// Convert returns the conversion for a pair of the application's functions.
func Convert[T, S any](to func(T) (S, error), from func(S) (T, error)) (*Conversion, error) {
	t := reflect.TypeFor[T]()
	if to == nil || from == nil {
		return nil, errs.New(errs.ErrInvalid, "Convert needs both functions for a %s, and one is nil", t)
	}
	if field := fieldWithTag(t); field != "" {
		return nil, errs.New(errs.ErrInvalid, "Convert does not store the fields of a %s, so the tag of %s would do nothing: "+
			"put it on a field of the stored type", t, field)
	}
	return customConversion(t, reflect.TypeFor[S](), onValues(to), onValues(from)), nil
}

// convertFunc is either direction of a Conversion.
type convertFunc = func(dst, src reflect.Value) error

func onValues[From, To any](convert func(From) (To, error)) convertFunc {
	return func(dst, src reflect.Value) (err error) {
		*dst.Addr().Interface().(*To), err = convert(*src.Addr().Interface().(*From))
		return err
	}
}

// fieldWithTag returns the name of a field of t whose tag asks for an index, a reference or
// the like, or "". The tags of an entity's struct are about that entity, and do not count.
func fieldWithTag(t reflect.Type) string {
	if t.Kind() != reflect.Struct {
		return ""
	}
	var name string
	for _, f := range reflect.VisibleFields(t) {
		text := f.Tag.Get("kv")
		if entity, _ := tag.ParseEntity(text); f.Name == "_" && entity.Name != "" {
			return ""
		}
		if parsed, _ := tag.ParseField(text); parsed.HasEffect() {
			name = f.Name
		}
	}
	return name
}

// customConversion returns a conversion of t by the application's code. It turns a panic
// into an error, and refuses to store a value that would not be read back as it is.
func customConversion(t, storedType reflect.Type, to, from convertFunc) *Conversion {
	equal := method.EqualityOf(t)
	checkedTo := func(stored, value reflect.Value) error {
		if err := to(stored, value); err != nil {
			return err
		}
		back := reflect.New(t).Elem()
		if err := from(back, stored); err != nil {
			return fmt.Errorf("the value could not be read back: %w", err)
		}
		return equal.Check(value, back)
	}
	return &Conversion{Stored: storedType, To: recovering(checkedTo), From: recovering(from), custom: true}
}

func recovering(convert convertFunc) convertFunc {
	return func(dst, src reflect.Value) (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
		}()
		return convert(dst, src)
	}
}

// Uses reports whether n, or a node inside it, has one of the conversions.
func (n *Node) Uses(conversions Conversions) bool {
	return n.reaches(map[*Node]bool{}, func(n *Node) bool { return n.kind == converted && conversions[n.Shape.Go] != nil })
}
