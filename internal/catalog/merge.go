package catalog

import (
	"cmp"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Merged is the outcome of Merge.
type Merged struct {
	Entity *Entity
	// Changed says that Entity has more than the stored one.
	Changed bool
	// Partial says that the program lacks some stored fields.
	Partial bool
}

// Merge adds what a program declares to a stored entity, and drops nothing. It
// returns ErrSchema where the program would misread or damage what is stored.
func Merge(stored, declared *Entity) (Merged, error) {
	if err := stored.admits(declared); err != nil {
		return Merged{}, err
	}
	if stored.Type == nil {
		e := declared.Clone()
		e.LastIndex = stored.LastIndex
		e.Epoch = stored.Epoch
		e.Generation = stored.Generation
		e.Referrers = stored.Referrers
		e.Indexes = nil
		e.addIndexes(declared.Indexes, false)
		if e.hasPlugin() {
			e.GoNames, _ = goNames(nil, new(shape.Type), declared.Type)
		}
		return Merged{Entity: e, Changed: true}, nil
	}
	types, err := shape.Merge(stored.Type, declared.Type)
	if err != nil {
		return Merged{}, errs.InRecord(stored.Name, nil, err)
	}
	m := merger{Merged{stored.Clone(), types.Grew, types.Partial}, stored, declared}
	m.Entity.Type = types.Type
	if types.Grew {
		m.Entity.Message = declared.Message
		m.Entity.Descriptor = declared.Descriptor
	}
	for _, step := range []func() error{m.key, m.version, m.expires, m.refs, m.indexes, m.goNames} {
		if err := step(); err != nil {
			return Merged{}, errs.InRecord(stored.Name, nil, err)
		}
	}
	if !slices.Contains(stored.Codecs, declared.Codec()) {
		m.Entity.Codecs = append(m.Entity.Codecs, declared.Codec())
		m.Changed = true
	}
	return m.Merged, nil
}

type merger struct {
	Merged
	stored, declared *Entity
}

func (m *merger) refuse(field, format string, args ...any) error {
	return errs.InField(field, errs.New(errs.ErrSchema, format, args...))
}

// leaves lists the values that a field is compared by, or nil if t lacks it.
func leaves(t *shape.Type, field string) (names [][]string) {
	if p, err := doc.Resolve(t, field, true); err == nil && p.Type.Width() > 0 {
		p.Type.Leaves(nil, func(leaf []string, _ *shape.Type) { names = append(names, leaf) })
	}
	return names
}

// sameLeaves reports whether a field sorts in t as it does in the stored type.
func (m *merger) sameLeaves(t *shape.Type, field string) bool {
	return slices.EqualFunc(leaves(m.stored.Type, field), leaves(t, field), slices.Equal)
}

func (m *merger) key() error {
	switch key := m.declared.Key; {
	case key != m.stored.Key:
		return m.refuse(key, "the stored key is %s: restore it, or change the key with a migration", m.stored.Key)
	case !m.sameLeaves(m.declared.Type, key):
		return m.refuse(key, "the key's fields or their order have changed: restore them, or change the key with a migration")
	case m.declared.Auto && !m.stored.Auto:
		m.Entity.Auto = true
		m.Changed = true
	}
	return nil
}

func (m *merger) version() error {
	switch field := m.declared.Version; {
	case field == "" || field == m.stored.Version:
	case m.stored.Version != "":
		return m.refuse(field, "the stored version field is %s: restore it, or change it with a migration", m.stored.Version)
	default:
		m.Entity.Version = field
		m.Changed = true
	}
	return nil
}

func (m *merger) expires() error {
	switch field, was := m.declared.Expires, m.stored.Expires; {
	case field == was || field == "" && !m.declared.Has(was):
	case was != "":
		return m.refuse(cmp.Or(field, was), "stored records expire by %s: restore its tag, or end that with a migration", was)
	case m.stored.Has(field):
		return m.refuse(field, "stored records have this field and do not expire by it: tag a new field, or convert them with a migration")
	default:
		m.Entity.Expires = field
		m.Changed = true
	}
	return nil
}

func (m *merger) refs() error {
	for _, ref := range m.declared.Refs {
		i := slices.IndexFunc(m.stored.Refs, func(r Ref) bool { return r.Field == ref.Field })
		if i < 0 {
			m.Entity.Refs = append(m.Entity.Refs, ref)
			m.Changed = true
			continue
		}
		switch was := m.stored.Refs[i]; {
		case was.Entity != ref.Entity:
			return m.refuse(ref.Field, "its stored keys refer to %s: restore that, or change it with a migration", was.Entity)
		case ref.OnDelete == "" || ref.OnDelete == was.OnDelete:
		case was.OnDelete != "":
			return m.refuse(ref.Field, "it is stored with ondelete=%s: restore that, or change it with a migration", was.OnDelete)
		default:
			m.Entity.Refs[i] = ref
			m.Changed = true
		}
	}
	return nil
}

func (m *merger) indexes() error {
	for _, x := range m.stored.Indexes {
		for _, field := range x.Fields {
			if !m.sameLeaves(m.Entity.Type, field) {
				return m.refuse(field, "it is indexed, so it cannot gain fields: drop the index with a migration first")
			}
		}
	}
	m.Changed = m.Entity.addIndexes(m.declared.Indexes, true) || m.Changed
	return nil
}

// addIndexes adds those that no index of e serves, and reports whether any did.
func (e *Entity) addIndexes(indexes []Index, building bool) (added bool) {
	for _, x := range indexes {
		if !slices.ContainsFunc(e.Indexes, func(have Index) bool { return have.Serves(x) }) {
			e.LastIndex++
			x.ID = e.LastIndex
			x.Building = building
			e.Indexes = append(e.Indexes, x)
			added = true
		}
	}
	return added
}
