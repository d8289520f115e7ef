package migration

import "github.com/kvmap/kvmap/internal/catalog"

// The tests use package mapper, which imports this one, and so are outside it.

type (
	Journal = journal
	Job     = job
	Stage   = stage
)

const (
	JournalSpace = journalSpace
	Converting   = converting
	Moving       = moving
)

var JournalKey = journalKey

// Journal returns the journal as last committed.
func (m *Migrator) Journal() Journal { return m.journal }

// Digest returns that of the change which t makes of a source.
func (t Transform) Digest(source *catalog.Entity) ([]byte, error) {
	c, err := t.plan(nil, source)
	if err != nil {
		return nil, err
	}
	return c.digest(), nil
}
