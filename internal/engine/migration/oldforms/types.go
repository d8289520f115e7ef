package oldforms

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// marked returns a copy of a stored type in which Old is set wherever the declared type has
// it. It returns stored itself if that adds nothing.
func marked(stored, declared *shape.Type) *shape.Type {
	m := marker{done: map[[2]*shape.Type]*shape.Type{}}
	result := m.mark(stored, declared)
	if !m.added {
		return stored
	}
	return result
}

// marker is the state of one call of marked.
type marker struct {
	// done has the result for each pair, entered early so that recursive types come to an end.
	done  map[[2]*shape.Type]*shape.Type
	added bool
}

func (m *marker) mark(stored, declared *shape.Type) *shape.Type {
	if stored == nil || stored.Old != nil || !declared.HasOldForms() {
		return stored
	}
	if declared.Old == nil && declared.Elem != nil && stored.Elem == nil {
		return m.mark(stored, declared.Elem)
	}
	pair := [2]*shape.Type{stored, declared}
	if earlier := m.done[pair]; earlier != nil {
		return earlier
	}
	result := new(*stored)
	m.done[pair] = result
	switch {
	case stored.Elem != nil && declared.Elem == nil:
		result.Elem = m.mark(stored.Elem, declared)
	case declared.Old != nil:
		// A value is converted by way of its Go type, which must not lose a field of it.
		if merged, err := shape.Merge(stored, declared); err == nil && !merged.Partial {
			result.Old = declared.Old
			m.added = true
		}
	default:
		result.Key = m.mark(stored.Key, declared.Key)
		result.Elem = m.mark(stored.Elem, declared.Elem)
		result.Fields = slices.Clone(stored.Fields)
		for i, f := range stored.Fields {
			if own := declared.Field(f.Name); own != nil {
				result.Fields[i] = new(*f)
				result.Fields[i].Type = m.mark(f.Type, own.Type)
			}
		}
	}
	return result
}

// withOnly returns a struct that has nothing but a value of t, at a dotted path.
func withOnly(path string, t *shape.Type) *shape.Type {
	for _, name := range slices.Backward(strings.Split(path, ".")) {
		t = &shape.Type{Kind: shape.Struct, Fields: []*shape.Field{{Name: name, Type: t}}}
	}
	return t
}

// current returns t with each old form replaced by the current one. copies has the result for
// each type met so far, which leaves out those that have no old form.
func current(t *shape.Type, copies map[*shape.Type]*shape.Type) *shape.Type {
	if copies[t] != nil {
		return copies[t]
	}
	if !t.HasOldForms() {
		return t
	}
	if t.Old != nil {
		copies[t] = t.Old.Current
		return t.Old.Current
	}
	result := new(*t)
	copies[t] = result
	result.Key = current(t.Key, copies)
	result.Elem = current(t.Elem, copies)
	result.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		result.Fields[i] = new(*f)
		result.Fields[i].Type = current(f.Type, copies)
	}
	return result
}
