package core

// logsChanges reports whether a mutation goes in its entity's change log.
func (w *Writer) logsChanges(_ *Mutation) bool { return false }

// logChange adds a change to the log. old is nil for an insert and for a damaged record,
// and next for a delete. Both are sealed, and next is valid only during the call.
func (w *Writer) logChange(_ *Mutation, _, _ []byte) error { return nil }
