package catalog

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
)

// IsClear reports whether a field's values may show in keys and index entries.
func (e *Entity) IsClear(field string) bool {
	covers := func(outer string) bool { return field == outer || strings.HasPrefix(field, outer+".") }
	return !e.Encrypted || e.Auto && covers(e.Key) || slices.ContainsFunc(e.Clear, covers)
}

func (e *Entity) checkEncryption() error {
	if !e.IsClear(e.Key) {
		return errs.New(errs.ErrInvalid, "the key of an encrypted entity must be auto or clear")
	}
	if e.Crypt == nil {
		return nil
	}
	return e.Crypt.Check()
}

// mergeEncryption lets a program lack the tags encrypt and compress, which stay in force.
func (m *merger) mergeEncryption() error {
	if m.declared.Compressed && !m.stored.Compressed {
		m.result.Entity.Compressed = true
		m.result.Changed = true
	}
	if !m.declared.Encrypted {
		return nil
	}
	if !m.stored.Encrypted {
		return errs.New(errs.ErrSchema, "it is stored without encryption: its records must be converted first")
	}
	for _, field := range slices.Concat(m.stored.Clear, m.declared.Clear) {
		switch {
		case !m.declared.Has(field) || m.declared.IsClear(field) == m.stored.IsClear(field):
		case m.stored.Has(field):
			return incompatible(field, "its tag clear differs from the stored one: restore it, or convert the records")
		default:
			m.result.Entity.Clear = append(slices.Clip(m.result.Entity.Clear), field)
			m.result.Changed = true
		}
	}
	return nil
}

// adoptKeys makes the ring's first key the one that an encrypted entity is written with, unless it is retired.
func (m *Merged) adoptKeys(stored *Entity, ring *crypt.Keyring) error {
	if !m.Entity.Encrypted {
		return nil
	}
	params, err := ring.Follow(stored.Crypt)
	if err != nil {
		return errs.InRecord(stored.Name, nil, err)
	}
	if stored.State != "" && stored.Crypt != nil { // a migration or a copy is writing under the stored keys
		params = stored.Crypt
	}
	m.Entity.Crypt = params
	m.Changed = m.Changed || params != stored.Crypt
	return nil
}
