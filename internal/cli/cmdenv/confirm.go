package cmdenv

import "github.com/kvmap/kvmap/internal/errs"

// Unconfirmed is the error of a destructive command that has only said what it would do.
func Unconfirmed(flags string) error {
	return errs.New(errs.ErrInvalid, "nothing was changed: to go ahead, add %s", flags)
}
