package cond

import (
	"maps"
	"strings"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Fields resolves the names that queries give to an entity's fields. It is safe for concurrent use.
type Fields struct {
	stored *shape.Type
	// declared has the names and Go types that conditions are written in.
	declared *shape.Type
	// folded are the stored fields with the tag fold.
	folded []string
	// cached has the names resolved so far. The map is replaced, never changed.
	cached atomic.Pointer[map[string]*Field]
}

// NewFields returns the fields of a stored type, under the names of a declared one.
func NewFields(stored, declared *shape.Type, folded []string) *Fields {
	fs := &Fields{stored: stored, declared: declared, folded: folded}
	fs.cached.Store(&map[string]*Field{})
	return fs
}

// Column is a field that an access path or a query sorts by.
type Column struct {
	*doc.Path
	// Scalars names the values that make up the field, one for each element of its
	// tuple. A struct has several, and other fields have only their own name.
	Scalars []string
}

// NewColumn returns the column for the values at a path.
func NewColumn(p *doc.Path) Column {
	c := Column{Path: p}
	if p.Type.Width() == 0 {
		return c
	}
	p.Type.Leaves([]string{p.Name}, func(names []string, _ *shape.Type) {
		c.Scalars = append(c.Scalars, strings.Join(names, "."))
	})
	return c
}

// Field is a field that a query names.
type Field struct {
	Column
	// elements leads to each element of a list. For other fields it is the same as Path.
	elements *doc.Path
	// words leads to each word of the field. It is nil unless the elements are strings.
	words    *doc.Path
	declared *shape.Type
}

// Declared returns the field's type as the program has it.
func (f *Field) Declared() *shape.Type { return f.declared }

// OrderAdvice says, for an error, how a field that has no order can get one.
func (f *Field) OrderAdvice() string { return f.declared.Target().OrderAdvice() }

// maxCachedFields bounds Fields.cached, since a recursive type has endless paths.
const maxCachedFields = 1000

// Resolve returns the field for a dotted path of Go names and map keys.
func (fs *Fields) Resolve(name string) (*Field, error) {
	cached := *fs.cached.Load()
	if f := cached[name]; f != nil {
		return f, nil
	}
	f, err := fs.resolve(name)
	if err != nil {
		return nil, err
	}
	// The keys of a map are data, and would crowd out the fields.
	if len(cached) < maxCachedFields && !f.InMap() {
		cached = maps.Clone(cached)
		cached[strings.Clone(name)] = f
		fs.cached.Store(&cached)
	}
	return f, nil
}

func (fs *Fields) resolve(name string) (*Field, error) {
	if mapName, rest, found := cutAtMap(fs.declared, name); found {
		f, err := fs.resolveInMap(mapName, rest)
		if err != nil {
			return nil, errs.InPath(name, err)
		}
		return f, nil
	}
	storedNames, declared, err := fs.declared.Lookup(name)
	if err != nil {
		return nil, err
	}
	whole, err := doc.Resolve(fs.stored, strings.Join(storedNames, "."), false)
	if err != nil {
		return nil, err
	}
	elements, _ := doc.Resolve(fs.stored, whole.Name, true) // the name has just resolved
	return newField(whole.Folding(fs.folded), elements.Folding(fs.folded), declared), nil
}

func newField(whole, elements *doc.Path, declared *shape.Type) *Field {
	f := &Field{Column: NewColumn(whole), elements: elements, declared: declared}
	if elements.Type.Kind == shape.String {
		f.words = elements.Words()
	}
	return f
}
