package doc

import (
	"bytes"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// Completer adds to documents the missing fields whose type has WasPlain set.
//
// A record that was stored without such a field was read, and indexed, with its zero. So it
// is given that zero whenever it is read, and a new document is given nil before it is stored.
// Nothing else then has to know that the field was once a plain value.
type Completer struct {
	root *shape.Type
	// affected says for each type whether it, or one inside it, has WasPlain set.
	affected map[*shape.Type]bool
}

// NewCompleter returns the Completer for documents of type t, or nil if they need none.
func NewCompleter(t *shape.Type) *Completer {
	if !t.HasWasPlain() {
		return nil
	}
	c := &Completer{root: t, affected: map[*shape.Type]bool{}}
	c.findAffected(t)
	return c
}

func (c *Completer) findAffected(t *shape.Type) {
	if _, seen := c.affected[t]; seen || t == nil {
		return
	}
	c.affected[t] = t.HasWasPlain()
	c.findAffected(t.Elem)
	for _, f := range t.Fields {
		c.findAffected(f.Type)
	}
}

// WithZeros appends a stored document, with the zero of each missing field.
func (c *Completer) WithZeros(dst, document []byte) ([]byte, error) {
	return completion{Completer: c, zeros: true}.value(dst, c.root, document)
}

// WithNils appends a new document, with nil for each missing field.
func (c *Completer) WithNils(dst, document []byte) ([]byte, error) {
	return completion{Completer: c}.value(dst, c.root, document)
}

// completion is one level of a call of WithZeros or WithNils.
type completion struct {
	*Completer
	zeros bool
	depth int
}

// value appends b, which is exactly one value.
func (c completion) value(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	t = t.Target()
	if !c.affected[t] || msgp.IsNil(b) {
		return append(dst, b...), nil
	}
	c.depth++
	if c.depth > MaxDepth {
		return nil, ErrTooDeep
	}
	switch t.Kind {
	case shape.List:
		return c.list(dst, t, b)
	case shape.Map:
		return c.entries(dst, t, b)
	}
	return c.fields(dst, t, b)
}

func (c completion) list(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	n, _, err := ListHeader(b)
	if err != nil {
		return nil, err
	}
	dst = msgp.AppendArrayHeader(dst, uint32(n))
	err = Elements(b, func(element []byte) (err error) {
		dst, err = c.value(dst, t.Elem, element)
		return err
	})
	return dst, err
}

func (c completion) entries(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	n, _, err := MapHeader(b)
	if err != nil {
		return nil, err
	}
	dst = msgp.AppendMapHeader(dst, uint32(n))
	err = Pairs(b, func(key, value []byte) (err error) {
		dst, err = c.value(append(dst, key...), t.Elem, value)
		return err
	})
	return dst, err
}

func (c completion) fields(dst []byte, t *shape.Type, b []byte) ([]byte, error) {
	missing := make([]*shape.Field, 0, 8)
	for _, f := range t.Fields {
		if c.affected[f.Type] {
			missing = append(missing, f)
		}
	}
	header := len(dst)
	dst = append(dst, 0) // for PutHeader
	n := 0
	err := Pairs(b, func(key, value []byte) error {
		name, _, err := Name(key)
		if err != nil {
			return err
		}
		n++
		dst = append(dst, key...)
		i := slices.IndexFunc(missing, func(f *shape.Field) bool { return f.Name == string(name) })
		if i < 0 {
			dst = append(dst, value...)
			return nil
		}
		dst, err = c.value(dst, missing[i].Type, value)
		missing = slices.Delete(missing, i, i+1)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, f := range missing {
		zero := Zero(f.Type)
		if f.Type.WasPlain && c.zeros {
			zero = Zero(f.Type.Elem)
		}
		if !f.Type.WasPlain && bytes.Equal(zero, Nil) {
			continue
		}
		if dst, err = c.value(msgp.AppendString(dst, f.Name), f.Type, zero); err != nil {
			return nil, err
		}
		n++
	}
	return PutHeader(dst, header, n, msgp.AppendMapHeader), nil
}
