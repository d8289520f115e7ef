package shape

import "github.com/kvmap/kvmap/internal/errs"

// mergeField is merge for the type of a field, which may also turn from a plain
// value into a pointer to it. A program may still declare the plain value after that.
func (m *merger) mergeField(stored *Type, declared *Field) (merged *Type, err error) {
	switch {
	case stored.WasPlain && declared.Type.Kind != Pointer:
		merged = new(*stored)
		merged.Elem, err = m.merge(stored.Elem, declared.Type)
	case stored.canBecome(declared.Type):
		merged = &Type{Kind: Pointer, WasPlain: true}
		merged.Elem, err = m.merge(stored, declared.Type.Elem)
		m.Grew = true
		m.MadeNullable = true
	default:
		merged, err = m.merge(stored, declared.Type)
	}
	if err != nil {
		return nil, err
	}
	// Reading such a field as zero would allocate the embedded struct.
	if declared.ThroughPointer && merged.HasWasPlain() {
		return nil, errs.New(errs.ErrSchema,
			"it lies in an embedded pointer, and so cannot become nullable in place: convert the records with a migration")
	}
	return merged, nil
}

// canBecome reports whether a field of type t can turn into a pointer with no change to
// its records. In protobuf it cannot, since a zero that was stored would read as unset.
func (t *Type) canBecome(pointer *Type) bool {
	isPlain := t.Kind < Pointer && !t.Nullable() && t.Wire == ""
	return isPlain && pointer.Kind == Pointer && pointer.Elem.Kind < Pointer
}

// HasWasPlain reports whether WasPlain is set for t, which may be nil, or for a type inside it.
func (t *Type) HasWasPlain() bool { return t.Contains(func(t *Type) bool { return t.WasPlain }) }
