package catalog

import (
	"cmp"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Merged is the outcome of Merge.
type Merged struct {
	Entity *Entity
	// Changed says that Entity has more than the stored one, and so has to be saved.
	Changed bool
	// Partial says that the program lacks some stored fields.
	Partial bool
}

// Merge adds what a program declares to a stored entity, and drops nothing. It
// returns ErrSchema where the program would misread or damage what is stored.
// It changes neither argument.
func Merge(stored, declared *Entity) (Merged, error) {
	if err := stored.checkNotRetired(declared); err != nil {
		return Merged{}, err
	}
	if stored.Type == nil {
		return Merged{Entity: firstDeclaration(stored, declared), Changed: true}, nil
	}
	m := merger{stored: stored, declared: declared, result: Merged{Entity: stored.Clone()}}
	steps := []func() error{
		m.mergeType, m.mergeKey, m.mergeVersion, m.mergeExpiry, m.mergeHistory,
		m.mergeRefs, m.mergeRequired, m.mergeIndexes, m.mergeFolds, m.mergeGoNames, m.mergeEncryption,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return Merged{}, errs.InRecord(stored.Name, nil, err)
		}
	}
	if !slices.Contains(stored.Codecs, declared.Codec()) {
		m.result.Entity.Codecs = append(m.result.Entity.Codecs, declared.Codec())
		m.result.Changed = true
	}
	return m.result, nil
}

// firstDeclaration returns the entry for an entity that has no type yet. The stored
// entry may still have counters to carry on, and references to it.
func firstDeclaration(stored, declared *Entity) *Entity {
	e := declared.Clone()
	e.LastIndex = stored.LastIndex
	e.Epoch = stored.Epoch
	e.Log = ""
	e.Generation = stored.Generation
	e.Referrers = stored.Referrers
	e.Indexes = nil
	e.addIndexes(e.IndexesFor(declared), false) // with no records, there is nothing to build
	if e.hasPlugin() {
		e.GoNames, _ = withGoNames(nil, new(shape.Type), declared.Type) // no stored name can differ
	}
	return e
}

// merger holds a call of Merge. Each of its steps adds one aspect of the declaration
// to the result, or refuses it.
type merger struct {
	stored, declared *Entity
	result           Merged
}

func incompatible(field, format string, args ...any) error {
	return errs.InField(field, errs.New(errs.ErrSchema, format, args...))
}

// sortsAsStored reports whether a field has the same parts in t as in the stored type,
// in the same order. Otherwise its values would give different keys.
func (m *merger) sortsAsStored(t *shape.Type, field string) bool {
	return slices.EqualFunc(scalarPaths(m.stored.Type, field), scalarPaths(t, field), slices.Equal)
}

func (m *merger) mergeType() error {
	types, err := shape.Merge(m.stored.Type, m.declared.Type)
	if err != nil {
		return err
	}
	if types.MadeNullable && m.stored.hasPlugin() {
		return errs.New(errs.ErrSchema, "a field has become nullable, and a plugin codec may read its stored zeros as nil: "+
			"restore the type, or convert the records with a migration")
	}
	m.result.Entity.Type = types.Type
	m.result.Partial = types.Partial
	if types.Grew {
		m.result.Entity.Message = m.declared.Message
		m.result.Entity.Descriptor = m.declared.Descriptor
		m.result.Changed = true
	}
	return nil
}

func (m *merger) mergeKey() error {
	key := m.declared.Key
	if key != m.stored.Key {
		return incompatible(key, "the stored key is %s: restore it, or change the key with a migration", m.stored.Key)
	}
	if !m.sortsAsStored(m.declared.Type, key) {
		return incompatible(key, "the key's fields or their order have changed: restore them, or change the key with a migration")
	}
	if m.declared.Auto && !m.stored.Auto {
		m.result.Entity.Auto = true
		m.result.Changed = true
	}
	return nil
}

func (m *merger) mergeVersion() error {
	field := m.declared.Version
	if field == "" || field == m.stored.Version {
		return nil
	}
	if m.stored.Version != "" {
		return incompatible(field, "the stored version field is %s: restore it, or change it with a migration", m.stored.Version)
	}
	m.result.Entity.Version = field
	m.result.Changed = true
	return nil
}

// mergeExpiry lets a program lack the expiry field, but not have it without its tag.
// Only a new field can gain the tag, since stored records were written with no expiry.
func (m *merger) mergeExpiry() error {
	field := m.declared.Expires
	stored := m.stored.Expires
	if field == stored || field == "" && !m.declared.Has(stored) {
		return nil
	}
	if stored != "" {
		return incompatible(cmp.Or(field, stored),
			"stored records expire by %s: restore its tag, or end that with a migration", stored)
	}
	if m.stored.Has(field) {
		return incompatible(field,
			"stored records have this field and do not expire by it: tag a new field, or convert them with a migration")
	}
	m.result.Entity.Expires = field
	m.result.Changed = true
	return nil
}

// mergeRefs adds new references, and starts to enforce those that gain ondelete.
func (m *merger) mergeRefs() error {
	for _, ref := range m.declared.Refs {
		i := slices.IndexFunc(m.stored.Refs, func(r Ref) bool { return r.Field == ref.Field })
		if i < 0 {
			m.result.Entity.Refs = append(m.result.Entity.Refs, ref)
			m.result.Changed = true
			continue
		}
		stored := m.stored.Refs[i]
		if stored.Entity != ref.Entity {
			return incompatible(ref.Field, "its stored keys refer to %s: restore that, or change it with a migration", stored.Entity)
		}
		if !ref.enforced() || ref.OnDelete == stored.OnDelete {
			continue
		}
		if stored.enforced() {
			return incompatible(ref.Field,
				"it is stored with ondelete=%s: restore that, or change it with a migration", stored.OnDelete)
		}
		m.result.Entity.Refs[i].OnDelete = ref.OnDelete
		m.result.Changed = true
	}
	return nil
}

func (m *merger) mergeIndexes() error {
	for _, x := range m.stored.Indexes {
		for _, field := range x.Fields {
			if !m.sortsAsStored(m.result.Entity.Type, field) {
				return incompatible(field, "it is indexed, so it cannot gain fields: drop the index with a migration first")
			}
		}
	}
	if err := m.checkConditionsUnchanged(); err != nil {
		return err
	}
	if added := m.result.Entity.addIndexes(m.stored.IndexesFor(m.declared), true); added {
		m.result.Changed = true
	}
	return nil
}

// addIndexes adds, under new IDs, the indexes that no index of e serves. It reports
// whether there were any.
func (e *Entity) addIndexes(indexes []Index, building bool) (added bool) {
	for _, x := range indexes {
		if slices.ContainsFunc(e.Indexes, func(existing Index) bool { return existing.Serves(x) }) {
			continue
		}
		e.LastIndex++
		x.ID = e.LastIndex
		x.Building = building
		e.Indexes = append(e.Indexes, x)
		added = true
	}
	return added
}
