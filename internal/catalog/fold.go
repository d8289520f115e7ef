package catalog

import (
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// A field that gains the tag fold needs new entries in each index that reads it. So that
// a failure changes nothing, that takes three steps:
//
//  1. Merge adds a folded copy of each such index. The copies are pending: writers keep
//     them up, and queries do not use them.
//  2. Once they are built, WithFolds puts the field in Entity.Folded. Now the originals
//     are superseded: writers keep them up for the readers that still use them.
//  3. Once those readers are done, the originals are removed.

// withFolds returns the index as it is where some fields of its entity are folded.
func (x Index) withFolds(folded []string) Index {
	x.Folded = nil
	if x.Kind == WordsIndex { // words have no case anyway
		return x
	}
	for _, field := range folded {
		if slices.ContainsFunc(x.ReadFields(), func(read string) bool { return isWithin(field, read) }) {
			x.Folded = append(x.Folded, field)
		}
	}
	slices.Sort(x.Folded)
	return x
}

// InForce reports whether an index compares its fields as the entity's queries do.
func (e *Entity) InForce(x Index) bool { return slices.Equal(x.Folded, x.withFolds(e.Folded).Folded) }

// Pending reports whether an index folds a field that the entity does not fold yet.
func (e *Entity) Pending(x Index) bool { return len(e.unfolded(x.Folded)) > 0 }

// Superseded reports whether an index leaves a field unfolded that the entity folds.
func (e *Entity) Superseded(x Index) bool {
	return slices.ContainsFunc(x.withFolds(e.Folded).Folded, func(field string) bool { return !slices.Contains(x.Folded, field) })
}

// unfolded returns those of some fields that e does not fold.
func (e *Entity) unfolded(fields []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return slices.Contains(e.Folded, field) })
}

// FoldsAllOf reports whether e folds each field that a program declares with fold.
func (e *Entity) FoldsAllOf(declared *Entity) bool { return len(e.unfolded(declared.Folded)) == 0 }

func (e *Entity) foldsWith(declared *Entity) []string {
	return slices.Concat(e.Folded, e.unfolded(declared.Folded))
}

// IndexesFor returns the indexes that e must have for a program: those that it declares,
// and a copy of each that its fold tags change.
func (e *Entity) IndexesFor(declared *Entity) []Index {
	folded := e.foldsWith(declared)
	var needed []Index
	for _, x := range e.Indexes {
		if refolded := x.withFolds(folded); e.InForce(x) && e.Pending(refolded) {
			needed = append(needed, refolded)
		}
	}
	for _, x := range declared.Indexes {
		needed = append(needed, x.withFolds(folded))
	}
	return needed
}

// mergeFolds puts new fold tags in force at once, if no index reads their fields.
func (m *merger) mergeFolds() error {
	e := m.result.Entity
	if !e.FoldsAllOf(m.declared) && !slices.ContainsFunc(e.IndexesFor(m.declared), e.Pending) {
		e.Folded = e.foldsWith(m.declared)
		m.result.Changed = true
	}
	return nil
}

// WithFolds returns a copy in which a program's fold tags are in force. The indexes that
// they change must have been built.
func (e *Entity) WithFolds(declared *Entity) (*Entity, error) {
	for _, needed := range e.IndexesFor(declared) {
		if !slices.ContainsFunc(e.Indexes, func(x Index) bool { return !x.Building && x.Serves(needed) }) {
			return nil, e.schemaError("another program has changed its index %s meanwhile: register it again", needed.Name())
		}
	}
	next := e.Clone()
	next.Folded = e.foldsWith(declared)
	if slices.ContainsFunc(next.Indexes, next.Superseded) {
		next.Epoch++
	}
	return next, next.checkFolds()
}

// checkFolds refuses a folded field that is no string, or that identifies a record. That
// includes the fields of pending indexes.
func (e *Entity) checkFolds() error {
	folded := slices.Clone(e.Folded)
	for _, x := range e.Indexes {
		folded = append(folded, x.Folded...)
	}
	for _, field := range folded {
		if err := e.CheckFold(field); err != nil {
			return errs.InField(field, err)
		}
	}
	return nil
}

// CheckFold returns why a field cannot have the tag fold, or nil.
func (e *Entity) CheckFold(field string) error {
	path, err := doc.Resolve(e.Type, field, true)
	switch {
	case err != nil:
		return err
	case !holdsStrings(path):
		return errs.New(errs.ErrInvalid, "fold needs a string or a list of them, not %s", path.Type)
	case isWithin(field, e.Key):
		return errs.New(errs.ErrInvalid, "a key is compared exactly, so it cannot fold: tag another field unique,fold")
	case slices.ContainsFunc(e.Refs, func(ref Ref) bool { return isWithin(field, ref.Field) }):
		return errs.New(errs.ErrInvalid, "a ref holds keys, which are compared exactly, so it cannot fold")
	}
	return nil
}

// comparesText reports whether the entry has a fold or an index of words.
func (e *Entity) comparesText() bool {
	return len(e.Folded) > 0 || slices.ContainsFunc(e.Indexes, func(x Index) bool {
		return x.Kind == WordsIndex || len(x.Folded) > 0
	})
}
