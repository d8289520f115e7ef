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

// visit identifies a pointer, slice or map. The address alone does not: a struct
// shares it with its first field, and a slice with its shorter prefixes.
type visit struct {
	address uintptr
	length  int
	t       reflect.Type
}

type checker struct {
	skip func(reflect.StructField) bool
	// seen is false for a value that is being checked, so meeting it again is a cycle.
	// It is true for one that has passed, which need not be checked twice.
	seen map[visit]bool
}

// acyclic checks v. Only pointers, slices and maps can close a cycle, so only they are
// remembered, and count towards the depth.
func (c *checker) acyclic(v reflect.Value, depth int) bool {
	kind := v.Kind()
	if kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map {
		return c.contentsAcyclic(v, depth)
	}
	if v.IsNil() {
		return true
	}
	key := visit{address: v.Pointer(), t: v.Type()}
	if kind == reflect.Slice {
		key.length = v.Len()
	}
	if passed, seen := c.seen[key]; seen {
		return passed
	}
	c.seen[key] = false
	passed := depth < maxDepth && c.contentsAcyclic(v, depth+1)
	c.seen[key] = passed
	return passed
}

func (c *checker) contentsAcyclic(v reflect.Value, depth int) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return c.acyclic(v.Elem(), depth)
	case reflect.Struct:
		return c.fieldsAcyclic(v, depth)
	case reflect.Slice, reflect.Array, reflect.Map:
		if k := v.Type().Elem().Kind(); k <= reflect.Complex128 || k == reflect.String { // scalars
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

func (c *checker) fieldsAcyclic(v reflect.Value, depth int) bool {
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
