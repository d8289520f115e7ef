package plan

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// A type may have been stored before it had a conversion: by a release that lacked the
// built-in one, or before the application added its own. Such a field is in its old form,
// which kindOf gives. The plan keeps that form wherever Options.Stored has it.

// placed is a Go type at one place in the catalog's type. stored is nil where the catalog has none.
type placed struct {
	goType reflect.Type
	stored *shape.Type
}

// against makes stored the catalog's type for what is compiled next, until restore is called.
func (c *compiler) against(stored *shape.Type) (restore func()) {
	outer := c.Stored
	c.Stored = stored
	return func() { c.Stored = outer }
}

// storedField returns the catalog's type for a field of the struct that is being compiled.
// A new ref field takes the form of its target's key.
func (c *compiler) storedField(f *Field) *shape.Type {
	if c.Stored != nil && c.Stored.Field(f.name) != nil {
		return c.Stored.Field(f.name).Type
	}
	if f.Tag.Ref != "" && c.StoredKey != nil {
		return c.StoredKey(f.Tag.Ref)
	}
	return nil
}

func (c *compiler) storedMapKey() *shape.Type {
	if c.Stored == nil {
		return nil
	}
	return c.Stored.Key
}

// storedElem returns the catalog's type for the elements of the pointer, list or map that is
// being compiled. That may be new, around a stored value or around the key that it refers to.
func (c *compiler) storedElem() *shape.Type {
	if c.Stored == nil || c.Stored.Elem == nil {
		return c.Stored
	}
	return c.Stored.Elem
}

// storedInOldForm reports whether the catalog has t, which has a conversion, as it is without that.
func (c *compiler) storedInOldForm(t reflect.Type) bool {
	if c.Stored == nil || c.Stored.Converted {
		return false
	}
	at := placed{t, c.Stored}
	if old, known := c.oldForms[at]; known {
		return old
	}
	c.oldForms[at] = true // for a type that contains itself
	trial := newCompiler(Options{Lenient: true, Conversions: c.Conversions, Stored: c.Stored})
	trial.oldForms = c.oldForms
	n, err := trial.unconvertedNode(t, kindOf(t), "", nil)
	old := err == nil && n.kind != shape.Opaque && reads(n.Shape, c.Stored)
	c.oldForms[at] = old
	return old
}

// reads reports whether a declared type reads a stored one. A struct that both lacks stored
// fields and has others is more likely another struct: the one that a conversion leads to.
func reads(declared, stored *shape.Type) bool {
	merged, err := shape.Merge(stored, declared)
	return err == nil && declared.Kind == stored.Kind && (!merged.Partial || !merged.Grew)
}

// oldFormNode compiles t without its conversion, and notes how to apply that to a stored value.
func (c *compiler) oldFormNode(t reflect.Type, path string, within []reflect.Type) (*Node, error) {
	old, err := c.unconvertedNode(t, kindOf(t), path, within)
	if err != nil {
		return nil, err
	}
	opts := c.Options
	opts.Tags = nil
	opts.Entity = false
	opts.Stored = nil
	opts.StoredKey = nil
	current, err := Compile(t, opts)
	if err != nil {
		return nil, err
	}
	old.Shape.Old = &shape.OldForm{Current: current.Shape, Convert: func(dst, value []byte) ([]byte, error) {
		p := mem.New(t)
		if err := new(Decoder).Decode(old, p, value); err != nil {
			return nil, err
		}
		return current.Append(dst, p)
	}}
	old.Shape.Old.RunsUserCode = current.RunsUserCode()
	return old, nil
}
