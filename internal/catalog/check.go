package catalog

import (
	"cmp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// maxFields is the most fields in a struct, with those of the structs that it holds directly.
const maxFields = 1 << 16

// Check refuses an entry that no program could have registered. One that comes
// from an export may say anything.
func (e *Entity) Check() error {
	if e.Type == nil {
		return nil
	}
	if e.Type.Kind != shape.Struct || e.Key == "" || len(e.Codecs) == 0 {
		return errs.New(errs.ErrInvalid, "the schema lacks a struct, a key or a codec")
	}
	if err := (bulks{}).check(e.Type, map[*shape.Type]bool{}); err != nil {
		return err
	}
	compares := func(p *doc.Path) bool { return p.Type.Width() > 0 }
	err := cmp.Or(
		e.require(e.Key, "a key", func(p *doc.Path) bool { return !p.Many && compares(p) }),
		e.require(e.Version, "a version", func(p *doc.Path) bool { return !p.Many && p.Type.Kind.Integer() }),
		e.require(e.Expires, "an expiry", func(p *doc.Path) bool { return !p.Many && p.Type.Kind == shape.Time }),
	)
	for _, ref := range e.Refs {
		err = cmp.Or(err, e.require(ref.Field, "a reference", compares))
	}
	for _, x := range e.Indexes {
		if len(x.Fields) == 0 {
			return errs.New(errs.ErrInvalid, "an index has no fields")
		}
		for _, field := range x.Fields {
			err = cmp.Or(err, e.require(field, "indexed", compares))
		}
	}
	return err
}

func (e *Entity) require(field, role string, fits func(*doc.Path) bool) error {
	if field == "" {
		return nil
	}
	path, err := doc.Resolve(e.Type, field, true)
	if err == nil && !fits(path) {
		return errs.InField(field, errs.New(errs.ErrInvalid, "its type cannot be %s", role))
	}
	return err
}

// bulk is what a type's zero value holds. A few lines of a schema can make that
// astronomical, by arrays of arrays or by structs that repeat each other.
type bulk struct{ fields, values float64 }

type bulks map[*shape.Type]bulk

func (known bulks) of(t *shape.Type) bulk {
	b, ok := known[t]
	if ok {
		return b
	}
	b.values = float64(max(t.Len, 1))
	if t.Kind == shape.List && t.Len > 0 {
		b = known.of(t.Elem)
		b.values *= float64(t.Len)
	}
	for _, f := range t.Fields {
		inner := known.of(f.Type)
		b.fields = b.fields + 1 + inner.fields
		b.values = b.values + inner.values
	}
	known[t] = b
	return b
}

// check looks at the zero value of t and of every type in it.
func (known bulks) check(t *shape.Type, seen map[*shape.Type]bool) error {
	if t == nil || seen[t] {
		return nil
	}
	seen[t] = true
	if b := known.of(t); b.fields > maxFields || b.values > doc.MaxSize {
		return errs.New(errs.ErrTooLarge, "the type has a struct of more than %d fields, or arrays of more than %d values", maxFields, doc.MaxSize)
	}
	if t.Zero != nil {
		if _, rest, err := doc.Split(t.Zero); err != nil || len(rest) > 0 || !t.Kind.Marshals() && t.Kind != shape.Bytes {
			return errs.New(errs.ErrInvalid, "the zero value of a %s is malformed", t)
		}
	}
	err := cmp.Or(known.check(t.Key, seen), known.check(t.Elem, seen))
	for i := 0; err == nil && i < len(t.Fields); i++ {
		err = known.check(t.Fields[i].Type, seen)
	}
	return err
}
