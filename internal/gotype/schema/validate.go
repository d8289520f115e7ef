package schema

import (
	"context"
	"reflect"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/method"
	"github.com/kvmap/kvmap/internal/mem"
)

type validator interface{ Validate() error }

type contextValidator interface {
	Validate(context.Context) error
}

// Validation says which form of Validate an entity has.
type Validation uint8

// The forms.
const (
	NoValidate Validation = iota
	PlainValidate
	ContextValidate
)

// Validate runs the Validate method of the entity at p, if it has one. Its error
// becomes an ErrConstraint.
func (m *Model) Validate(ctx context.Context, p mem.Pointer) (err error) {
	switch v := reflect.NewAt(m.Go, p).Interface().(type) {
	case validator:
		err = v.Validate()
	case contextValidator:
		err = v.Validate(ctx)
	}
	if err != nil {
		return errs.New(errs.ErrConstraint, "%w", err)
	}
	return nil
}

// validation returns the form of a struct's Validate. It refuses one that would
// never run.
func validation(t reflect.Type) (Validation, error) {
	if err := checkEmbeddedValidate(t, map[reflect.Type]bool{}); err != nil {
		return NoValidate, err
	}
	pointer := reflect.PointerTo(t)
	switch {
	case pointer.Implements(reflect.TypeFor[validator]()):
		return PlainValidate, nil
	case pointer.Implements(reflect.TypeFor[contextValidator]()):
		return ContextValidate, nil
	case hasValidate(t):
		return NoValidate, invalid("its method Validate is a %s, which no write can call: "+
			"make it Validate() error or Validate(context.Context) error, or rename it",
			reflect.New(t).MethodByName("Validate").Type())
	}
	return NoValidate, nil
}

// checkEmbeddedValidate refuses a struct in which the Validate of an embedded type
// would silently never run. A struct with its own Validate is trusted to call the others.
func checkEmbeddedValidate(t reflect.Type, seen map[reflect.Type]bool) error {
	if t.Kind() != reflect.Struct || seen[t] || declaresValidate(t) {
		return nil
	}
	seen[t] = true
	var holders []string
	for f := range t.Fields() {
		if !f.Anonymous {
			continue
		}
		embedded := f.Type
		if embedded.Kind() == reflect.Pointer {
			embedded = embedded.Elem()
		}
		if err := checkEmbeddedValidate(embedded, seen); err != nil {
			return err
		}
		if hasValidate(embedded) {
			holders = append(holders, f.Name)
		}
	}
	switch {
	case len(holders) > 1:
		return invalid("the embedded %s each have a method Validate, and not all would run: give %s one that calls them",
			strings.Join(holders, " and "), t)
	case len(holders) == 1 && !hasValidate(t):
		return invalid("a field named Validate hides that method of the embedded %s, so it would not run: rename the field", holders[0])
	}
	return nil
}

func hasValidate(t reflect.Type) bool {
	if t.Kind() != reflect.Interface {
		t = reflect.PointerTo(t)
	}
	_, found := t.MethodByName("Validate")
	return found
}

// declaresValidate reports whether a struct's Validate is its own, and not promoted.
func declaresValidate(t reflect.Type) bool {
	for _, receiver := range []reflect.Type{t, reflect.PointerTo(t)} {
		own, found := receiver.MethodByName("Validate")
		if found && !method.IsWrapper(own) {
			return true
		}
	}
	return false
}
