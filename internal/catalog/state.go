package catalog

import (
	"github.com/kvmap/kvmap/internal/errs"
)

// State says whether a migration or a copy has closed an entity to other programs.
// The zero value is open to reads and writes.
type State string

const (
	// Frozen records are complete, and may be read but not written.
	Frozen State = "frozen"
	// Replacing says that a migration is putting new records in place of the old ones.
	Replacing State = "replacing"
	// Copying says that a copy into the entity has not finished.
	Copying State = "copying"
)

// Writable returns ErrSchema if the entity's state keeps writers out.
func (e *Entity) Writable() error {
	switch e.State {
	case "":
		return nil
	case Copying:
		return e.schemaError("a copy into it has not finished: wait for it, or run the copy or the restore again")
	}
	return e.schemaError("a migration of it has not finished: wait for it, or run it again")
}

// Readable returns ErrSchema if the entity's state keeps readers out.
func (e *Entity) Readable() error {
	if e.State == Frozen {
		return nil
	}
	return e.Writable()
}

func (e *Entity) schemaError(format string, args ...any) error {
	return errs.InRecord(e.Name, nil, errs.New(errs.ErrSchema, format, args...))
}
