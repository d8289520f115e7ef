package cond

import (
	"reflect"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/nullable"
	"github.com/kvmap/kvmap/internal/query/span"
)

// heldValue returns what a wrapper such as sql.NullString holds, which is nil if it is not
// valid. It returns any other value as it is, and so too one of the field's own type.
func heldValue(value any, declared *shape.Type) (any, error) {
	v := unwrap(value, declared)
	if v.Kind() != reflect.Struct || v.Type() == declared.Target().Go {
		return value, nil
	}
	wrapper := nullable.Of(v.Type())
	if own, _ := convertedType(value, declared); wrapper == nil || own != nil {
		return value, nil
	}
	if !wrapper.Valid(v) {
		return nil, nil
	}
	held, err := wrapper.Get(v)
	if err != nil {
		return nil, invalid("the %s: %w", v.Type(), errs.Private(err))
	}
	return held.Interface(), nil
}

// flagOwner returns the wrapper whose Valid flag a name such as Email.Valid means, or nil.
func (fs *Fields) flagOwner(name string) *Field {
	owner, isFlag := strings.CutSuffix(name, ".Valid")
	if !isFlag {
		return nil
	}
	f, err := fs.Resolve(owner)
	if err != nil || listElement(f.declared).Wrapper() == nil {
		return nil
	}
	return f
}

// flagLeaf binds a comparison of a wrapper's Valid flag, as one of the wrapper with nil.
func (f *Field) flagLeaf(c Cond) (Predicate, error) {
	valid, isBool := c.Value.(bool)
	suits := c.Op == Contains
	if !f.elements.Many {
		suits = c.Op == Eq || c.Op == Ne
	}
	if !isBool || !suits {
		return Predicate{}, errs.InField(c.Field, invalid("a Valid flag is compared with true or false, by Eq or Ne, or in a list by Contains"))
	}
	null, _ := doc.AppendTuple(nil, f.elements.Type, doc.Nil) // nil fits any type
	spans := span.Set{span.Point(null)}
	if valid != (c.Op == Ne) {
		spans = span.Complement(spans)
	}
	return Predicate{Op: In, Path: f.elements, Spans: spans}, nil
}
