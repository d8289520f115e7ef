// Package cmdenv has what all commands share: the global flags, the opening of a
// store, input, output, progress, and the wording and exit codes of errors.
package cmdenv

import (
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// Env holds the settings that every command has.
type Env struct {
	// Store is the flag's URL. [Env.URL] also looks in the environment.
	Store string
	JSON  bool
	// Keys is nil if none were given.
	Keys *crypt.Keyring
	// Input reads the user's JSON and words.
	Input jsondoc.Input
}
