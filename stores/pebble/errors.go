package pebble

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kvmap/kvmap/stores"
)

// explainOpen gives an error from opening a directory its kind. It goes by the text where
// Pebble's errors have no type.
func explainOpen(err error) error {
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	switch {
	case says(`comparer name from file "` + formatFamily), says("unknown format major version"):
		return stores.Errorf(stores.ErrUnsupported,
			"the store has a format that this program does not read: use a newer kvmap (%w)", err)
	case says("comparer name from file"), says("no longer supported"):
		return stores.Errorf(stores.ErrInvalid, "this is another application's Pebble directory: give kvmap a directory of its own")
	case errors.Is(err, fs.ErrNotExist), says("object size mismatch"): // a table is missing or truncated
		return damaged(err)
	case says("merger name from file"), errors.As(err, new(pebble.ErrMissingWALRecoveryDir)): // the file OPTIONS is damaged
		return damaged(err)
	}
	return explain(err)
}

// explain makes Pebble's reports of damage match ErrCorrupt. It returns any other error, or nil, as it is.
func explain(err error) error {
	if pebble.IsCorruptionError(err) {
		return damaged(err)
	}
	return err
}

func damaged(cause error) error {
	return stores.Errorf(stores.ErrCorrupt, "the Pebble store is damaged (%v): restore it from a backup", cause)
}
