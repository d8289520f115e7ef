package catalog

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// This file has the rules for changing an entry with partial indexes.

// Partial reports whether the index has only the records that meet a condition.
func (x Index) Partial() bool { return len(x.Where) > 0 }

// WithoutCondition returns the index of all records on the same fields.
func (x Index) WithoutCondition() Index {
	x.Where = nil
	return x
}

// AnswersTo reports whether name is that of the index, with or without its condition.
func (x Index) AnswersTo(name string) bool {
	return name == x.Name() || name == x.WithoutCondition().Name()
}

// ReadFields returns the fields on which a record's entries depend, each once.
func (x Index) ReadFields() []string {
	fields := slices.Clone(x.Fields)
	for _, field := range slices.Sorted(slices.Values(x.Where.Fields())) {
		if !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	return fields
}

// isScalarOf reports whether value is nil, or one scalar of the type at path.
func isScalarOf(path *doc.Path, value []byte) bool {
	if bytes.Equal(value, doc.Nil) {
		return path.Nullable
	}
	if _, rest, err := doc.Split(value); err != nil || len(rest) > 0 || path.Type.Kind >= shape.Pointer {
		return false
	}
	_, err := doc.AppendTuple(nil, path.Type, value)
	return err == nil
}

// checkConditionsUnchanged refuses a new partial index that seems to replace a stored one: it
// has the same fields, and the program no longer declares the stored condition on them.
// Otherwise a condition with the time of day in it would add an index at each start.
func (m *merger) checkConditionsUnchanged() error {
	for _, x := range m.declared.Indexes {
		x = x.withFolds(m.stored.Folded)
		if !x.Partial() || slices.ContainsFunc(m.stored.Indexes, func(stored Index) bool { return stored.Serves(x) }) {
			continue
		}
		for _, stored := range m.stored.Indexes {
			if stored.Partial() && slices.Equal(stored.Fields, x.Fields) && !m.declaresConditionOf(stored) {
				return incompatible(x.WithoutCondition().Name(), "the store has the index %q, and this program's condition is %q: "+
					"use the same values at each start, declare both, or drop the stored one with migrate.DropIndex",
					stored.Name(), x.Where)
			}
		}
	}
	return nil
}

func (m *merger) declaresConditionOf(stored Index) bool {
	return slices.ContainsFunc(m.declared.Indexes, func(x Index) bool {
		return slices.Equal(x.Fields, stored.Fields) && x.Where.String() == stored.Where.String()
	})
}

// checkConditionsKeepFields refuses an entry that has lost a field which a condition reads.
func (e *Entity) checkConditionsKeepFields() error {
	for _, x := range e.Indexes {
		for _, field := range x.Where.Fields() {
			if !e.Has(field) {
				return e.errIndexNeeds(x, field)
			}
		}
	}
	return nil
}

func (e *Entity) errIndexNeeds(x Index, field string) error {
	return e.fieldError(field, errs.ErrInvalid, "the index %q needs it as it is: drop that with DropIndex first", x.Name())
}

// KeepPartialIndexes gives e, which is a Go type's declaration and replaces the previous
// entry, the partial indexes of that. No tag can declare them again. The error names a field
// that has changed too much for one of them.
func (e *Entity) KeepPartialIndexes(previous *Entity) error {
	for _, x := range previous.Indexes {
		if !x.Partial() {
			continue
		}
		if field := e.unfitField(x, previous); field != "" {
			return e.errIndexNeeds(x, field)
		}
		x.Optional = nil
		for _, field := range x.Fields {
			if x.Unique && slices.ContainsFunc(e.Refs, func(ref Ref) bool { return ref.Field == field }) {
				x.Optional = append(x.Optional, field)
			}
		}
		e.addIndexes([]Index{x.withFolds(e.Folded)}, false)
	}
	return nil
}

// AllowDroppedPartialIndexes lets programs declare again the partial indexes that were dropped.
func (e *Entity) AllowDroppedPartialIndexes() {
	e.Dropped = slices.DeleteFunc(slices.Clone(e.Dropped), func(tag Tag) bool { return tag.Where != "" })
}

// unfitField returns a field that keeps an index of the previous entry from being one of e, or "".
func (e *Entity) unfitField(x Index, previous *Entity) string {
	lists := 0
	for _, field := range x.Fields {
		path, err := doc.Resolve(e.Type, field, true)
		if err != nil || path.Type.Width() == 0 {
			return field
		}
		if path.Many {
			lists++
		}
		if lists > 1 {
			return field
		}
	}
	for _, c := range x.Where.comparisons() {
		if e.checkComparison(c) != nil {
			return c.Field
		}
		// A value may fit another kind and mean something else there, as text does in a decimal.
		kind := e.FieldType(c.Field).Element().Kind
		if c.hasValue() && !kind.Holds(previous.FieldType(c.Field).Element().Kind) {
			return c.Field
		}
	}
	return ""
}

// hasValue reports whether c compares its field with anything but nil.
func (c Condition) hasValue() bool {
	return slices.ContainsFunc(c.Values, func(value []byte) bool { return !bytes.Equal(value, doc.Nil) })
}

// WithForms returns a copy with the type t, which stores some fields in other forms. convert
// gives each value in the conditions of indexes its new form, from its type in e.
func (e *Entity) WithForms(t *shape.Type, convert func(old *shape.Type, value []byte) ([]byte, error)) (*Entity, error) {
	next := e.Clone()
	next.Type = t
	var failure error
	for i, x := range e.Indexes {
		next.Indexes[i].Where = x.Where.edited(func(c *Condition) {
			old := e.FieldType(c.Field)
			if c.Op == OpContains {
				old = old.Element()
			}
			for j, value := range c.Values {
				converted, err := convert(old, value)
				if err != nil {
					failure = cmp.Or(failure, errs.InField(c.Field, err))
					return
				}
				c.Values[j] = next.asDeclared(*c, converted)
			}
		})
	}
	if failure != nil {
		return nil, failure
	}
	return next, nil
}

// asDeclared returns a value of c as a declaration would store it, which is by way of its
// tuple: 3.50 becomes 3.5. It leaves a value that does not suit the field for Check to refuse.
func (e *Entity) asDeclared(c Condition, value []byte) []byte {
	path, err := doc.Resolve(e.Type, c.Field, c.Op == OpContains)
	if err != nil || bytes.Equal(value, doc.Nil) {
		return value
	}
	encoded, err := doc.AppendTuple(nil, path.Type, value)
	if err != nil {
		return value
	}
	declared, _, err := doc.FromTuple(nil, path.Type, encoded)
	if err != nil {
		return value
	}
	return declared
}
