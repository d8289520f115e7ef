package catalog

import (
	"cmp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Check refuses an entry that no program could have registered. That guards against
// one from a damaged store or an edited export, which may say anything.
func (e *Entity) Check() error {
	if e.Type == nil {
		return nil
	}
	if e.Type.Kind != shape.Struct || e.Key == "" || len(e.Codecs) == 0 {
		return errs.New(errs.ErrInvalid, "the schema lacks a struct, a key or a codec")
	}
	checker := zeroChecker{sizes: map[*shape.Type]zeroSize{}, checked: typeSet{}}
	if err := checker.check(e.Type); err != nil {
		return err
	}
	for _, x := range e.Indexes {
		if len(x.Fields) == 0 {
			return errs.New(errs.ErrInvalid, "an index has no fields")
		}
		if err := e.checkKind(x); err != nil {
			return err
		}
		if err := e.checkConditions(x.Where, 0); err != nil {
			return err
		}
	}
	return cmp.Or(e.checkRoles(), e.checkFolds(), e.checkHistory(), e.checkEncryption())
}

// checkKind checks that an index is of a known kind, and has fields that suit it.
func (e *Entity) checkKind(x Index) error {
	switch {
	case x.Kind == WordsIndex && len(x.Fields) == 1 && !x.Unique:
		return e.checkRole(x.Fields[0], "split into words", holdsStrings)
	case x.Kind != ValuesIndex:
		return errs.New(errs.ErrInvalid, "the index %q is of no known kind", x.Name())
	}
	return nil
}

func holdsStrings(p *doc.Path) bool { return p.Type.Kind == shape.String }

// checkRoles checks that the fields which the entry names exist, and have suitable types.
func (e *Entity) checkRoles() error {
	canCompare := func(p *doc.Path) bool { return p.Type.Width() > 0 }
	err := cmp.Or(
		e.checkRole(e.Key, "a key", func(p *doc.Path) bool { return !p.Many && canCompare(p) }),
		e.checkRole(e.Version, "a version", func(p *doc.Path) bool { return !p.Many && p.Type.Kind.Integer() }),
		e.checkRole(e.Expires, "an expiry", func(p *doc.Path) bool { return !p.Many && p.Type.Kind == shape.Time }),
	)
	if err != nil {
		return err
	}
	for _, ref := range e.Refs {
		if err := e.checkRole(ref.Field, "a reference", canCompare); err != nil {
			return err
		}
		if err := e.checkRequired(ref); err != nil {
			return err
		}
	}
	for _, x := range e.Indexes {
		for _, field := range x.Fields {
			if err := e.checkRole(field, "indexed", canCompare); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRole passes an empty field name, which means that no field has the role.
func (e *Entity) checkRole(field, role string, suits func(*doc.Path) bool) error {
	if field == "" {
		return nil
	}
	path, err := doc.Resolve(e.Type, field, true)
	if err != nil {
		return err
	}
	if !suits(path) {
		return errs.InField(field, errs.New(errs.ErrInvalid, "its type cannot be %s", role))
	}
	return nil
}

// maxFields is the most fields in a struct, with those of the structs that it holds directly.
const maxFields = 1 << 16

// zeroChecker checks the zero value of each type in a schema. A few lines of a schema
// can make one too large for memory, by arrays of arrays or by structs that each hold
// the next several times.
type zeroChecker struct {
	sizes   map[*shape.Type]zeroSize
	checked typeSet
}

// zeroSize is how much a type's zero value holds. It counts in floats, which do not wrap around.
type zeroSize struct{ fields, values float64 }

func (c zeroChecker) sizeOf(t *shape.Type) zeroSize {
	if size, ok := c.sizes[t]; ok {
		return size
	}
	size := zeroSize{values: float64(max(t.Len, 1))}
	if t.Kind == shape.List && t.Len > 0 {
		size = c.sizeOf(t.Elem)
		size.values *= float64(t.Len)
	}
	for _, f := range t.Fields {
		inner := c.sizeOf(f.Type)
		size.fields += 1 + inner.fields
		size.values += inner.values
	}
	c.sizes[t] = size
	return size
}

// check looks at t, which may be nil, and at every type in it.
func (c zeroChecker) check(t *shape.Type) error {
	if t == nil || c.checked[t] {
		return nil
	}
	c.checked[t] = true
	if size := c.sizeOf(t); size.fields > maxFields || size.values > doc.MaxSize {
		return errs.New(errs.ErrTooLarge, "the type has a struct of more than %d fields, or arrays of more than %d values",
			maxFields, doc.MaxSize)
	}
	if t.Zero != nil && !hasValidZero(t) {
		return errs.New(errs.ErrInvalid, "the zero value of a %s is malformed", t)
	}
	if err := c.check(t.Key); err != nil {
		return err
	}
	if err := c.check(t.Elem); err != nil {
		return err
	}
	for _, f := range t.Fields {
		if err := c.check(f.Type); err != nil {
			return err
		}
	}
	return nil
}

// hasValidZero reports whether the zero value that t stores is exactly one msgpack value,
// of t's kind if that can be told.
func hasValidZero(t *shape.Type) bool {
	_, rest, err := doc.Split(t.Zero)
	if err != nil || len(rest) > 0 {
		return false
	}
	if t.Kind.Marshals() || t.Kind == shape.Bytes {
		return true
	}
	_, err = doc.AppendTuple(nil, t, t.Zero)
	return err == nil
}
