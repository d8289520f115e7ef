package edit

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/kvmap/kvmap/internal/errs"
)

// ErrChanged is the ErrConflict of a request whose record no longer has its revision.
var ErrChanged = errs.New(errs.ErrConflict, "the record has changed since it was read")

// Revision identifies the content of a record, whether or not its entity has a version.
// Give it the document as a get or a query returns it, without joins.
func Revision(document []byte) string {
	sum := sha256.Sum256(document)
	return hex.EncodeToString(sum[:16])
}

func (r Request) checkRevision(document []byte) error {
	if r.IfRevision != "" && Revision(document) != r.IfRevision {
		return ErrChanged
	}
	return nil
}
