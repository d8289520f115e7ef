// Package cycle finds pointer cycles in values before they are handed to code
// that would overflow the stack on them.
package cycle

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
)

const maxDepth = 10_000

// ErrCycle is what Check returns.
var ErrCycle = errs.New(errs.ErrInvalid, "the value has a pointer cycle, or is nested more than %d deep", maxDepth)

// Check follows v's exported fields, except those that skip picks, and the
// values that its lazy fields have loaded.
func Check(v any, skip func(reflect.StructField) bool) error {
	c := checker{skip: skip, seen: map[visit]bool{}}
	if !c.acyclic(reflect.ValueOf(v), 0) {
		return ErrCycle
	}
	return nil
}

type visit struct {
	address uintptr
	length  int
	t       reflect.Type
}

type checker struct {
	skip func(reflect.StructField) bool
	seen map[visit]bool // false while on the way down, then true
}

func (c *checker) acyclic(v reflect.Value, depth int) bool {
	key := visit{}
	switch v.Kind() {
	case reflect.Slice:
		key.length = v.Len()
		fallthrough
	case reflect.Pointer, reflect.Map:
		if v.IsNil() {
			return true
		}
		key.address = v.Pointer()
		key.t = v.Type()
		if finished, seen := c.seen[key]; seen {
			return finished
		}
		c.seen[key] = false
		c.seen[key] = depth < maxDepth && c.inside(v, depth+1)
		return c.seen[key]
	}
	return c.inside(v, depth)
}

func (c *checker) inside(v reflect.Value, depth int) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return c.acyclic(v.Elem(), depth)
	case reflect.Struct:
		return c.fields(v, depth)
	case reflect.Slice, reflect.Array, reflect.Map:
		if k := v.Type().Elem().Kind(); k <= reflect.Complex128 || k == reflect.String {
			return true
		}
		for _, element := range v.Seq2() {
			if !c.acyclic(element, depth) {
				return false
			}
		}
	}
	return true
}

func (c *checker) fields(v reflect.Value, depth int) bool {
	if deferred.Holder(v.Type()) != nil {
		fetched, _ := deferred.HandleOf(v).Peek()
		return c.acyclic(v.Field(1), depth) && c.acyclic(reflect.ValueOf(fetched), depth)
	}
	for f, field := range v.Fields() {
		if (f.IsExported() || f.Anonymous) && !c.skip(f) && !c.acyclic(field, depth) {
			return false
		}
	}
	return true
}
