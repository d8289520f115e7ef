package shape

// OldForm describes a value that the catalog has in the form which its Go type gets
// without a conversion, though the type now has one.
type OldForm struct {
	// Current is the form that the conversion gives it.
	Current *Type
	// Convert appends, in the current form, one msgpack value that is in the old form.
	Convert func(dst, value []byte) ([]byte, error)
	// RunsUserCode says that the application's code makes the current form.
	RunsUserCode bool
}

// Contains reports whether match holds for t, which may be nil, or for a type inside it.
func (t *Type) Contains(match func(*Type) bool) bool { return t.contains(match, map[*Type]bool{}) }

func (t *Type) contains(match func(*Type) bool, seen map[*Type]bool) bool {
	if t == nil || seen[t] {
		return false
	}
	seen[t] = true
	for _, f := range t.Fields {
		if f.Type.contains(match, seen) {
			return true
		}
	}
	return match(t) || t.Key.contains(match, seen) || t.Elem.contains(match, seen)
}

// HasOldForms reports whether any part of t is in an old form.
func (t *Type) HasOldForms() bool { return t.Contains(func(t *Type) bool { return t.Old != nil }) }

// OrderAdvice says, for an error, how a type that has no order can get one.
func (t *Type) OrderAdvice() string {
	if t.Old != nil && t.Old.Current.Ordered() {
		return "it is still stored in its old form, and gets an order once Register can convert it (see mapper.KeepOldForms)"
	}
	return "mapper.Convert can store it as a type with an order"
}

// HasConversions reports whether any part of t is stored by a conversion.
func (t *Type) HasConversions() bool { return t.Contains(func(t *Type) bool { return t.Converted }) }
