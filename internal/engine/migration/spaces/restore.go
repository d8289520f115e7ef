package spaces

import "strings"

// Restore has one entry from the start of a restore to its end. The spaces of the restore's
// trial have this name and a number.
const Restore = "$restore"

// OfRestore reports whether a space is [Restore], or one of a trial.
func OfRestore(space string) bool { return strings.HasPrefix(space, Restore) }
