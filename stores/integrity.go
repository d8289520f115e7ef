package stores

import "context"

// IntegrityChecker is a [Store] whose engine has no checksums on its own pages, so
// that damage to them can hide entries from reads. A store that wraps another
// must pass the call on, with [CheckIntegrity].
type IntegrityChecker interface {
	// CheckIntegrity reads the pages that hold the named spaces, or the whole
	// store if none is named, and returns ErrCorrupt if they are damaged. Others
	// may write meanwhile. It does not judge the bytes of keys and values.
	CheckIntegrity(ctx context.Context, spaces ...string) error
}

// CheckIntegrity checks a store that is an [IntegrityChecker]. For any other it
// returns nil.
func CheckIntegrity(ctx context.Context, s Store, spaces ...string) error {
	checker, ok := s.(IntegrityChecker)
	if !ok {
		return nil
	}
	return checker.CheckIntegrity(ctx, spaces...)
}
