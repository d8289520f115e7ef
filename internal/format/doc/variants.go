package doc

import (
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// CheckVariants refuses a value of type t in which an interface that is not nil has
// several variants, or none. No program could read it.
func CheckVariants(t *shape.Type, value []byte) error { return checkVariants(t, value, 0) }

func checkVariants(t *shape.Type, value []byte, depth int) error {
	t = t.Target()
	switch {
	case depth > MaxDepth:
		return ErrTooDeep
	case msgp.IsNil(value) || t.Innermost().Kind != shape.Struct:
		return nil
	case t.Kind == shape.List:
		return Elements(value, func(element []byte) error { return checkVariants(t.Elem, element, depth+1) })
	case t.Kind == shape.Map:
		return Pairs(value, func(_, element []byte) error { return checkVariants(t.Elem, element, depth+1) })
	}
	set := 0
	err := Pairs(value, func(key, element []byte) error {
		name, _, err := Name(key)
		f := t.Field(string(name))
		if f == nil || msgp.IsNil(element) {
			return err
		}
		set++
		if err := checkVariants(f.Type, element, depth+1); err != nil {
			return errs.InField(f.Name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if t.HoldsVariants() && set != 1 {
		return errs.New(errs.ErrInvalid, "it would have %d variants: it must be null, or have exactly one", set)
	}
	return nil
}
