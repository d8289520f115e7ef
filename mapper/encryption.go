package mapper

import (
	"errors"

	"github.com/kvmap/kvmap/internal/format/crypt"
)

// EncryptionKeys gives the keys of the entities that are tagged encrypt. Each is 32 random
// bytes. The first is for writing, and any opens what it wrote. [Register] returns
// ErrSchema if a key that is in use is not among them. A key that [DB.Rekey] has retired is
// not written with again, even if it is the first.
func EncryptionKeys(keys ...[]byte) Option {
	ring, err := crypt.NewKeyring(keys...)
	return func(s *settings) {
		s.keys = ring
		s.err = errors.Join(s.err, err)
	}
}
