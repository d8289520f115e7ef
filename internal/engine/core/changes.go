package core

import "github.com/kvmap/kvmap/internal/engine/changelog"

// logsChanges reports whether a mutation goes in its entity's change log.
func (w *Writer) logsChanges(m *Mutation) bool { return m.Schema.Changes != 0 && !m.Entity.Staged() }

// logChange notes a record that was just written. next is nil for a delete.
func (w *Writer) logChange(m *Mutation, old *oldRecord, next []byte) {
	sealed := old.sealed
	if old.damaged {
		sealed = changelog.Damaged
	}
	w.tx.changes.Note(w.tx.Tx, m.Schema.Layout, m.Key, sealed)
	w.tx.Bytes += len(sealed) + len(next)
}
