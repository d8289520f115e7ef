package catalog

import "github.com/kvmap/kvmap/internal/errs"

// Redact returns an error about the entity without the values that it shows, if the entity is encrypted.
func (e *Entity) Redact(err error) error {
	if !e.Encrypted {
		return err
	}
	return errs.Redact(err)
}
