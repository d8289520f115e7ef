package teststores

import (
	"bytes"

	"github.com/kvmap/kvmap/stores"
)

// CloneBatch returns a copy of b that shares no memory with it, for a test's store
// that keeps a commit beyond the call.
func CloneBatch(b *stores.Batch) *stores.Batch {
	clone := new(stores.Batch)
	for _, c := range b.Checks {
		c.Key = bytes.Clone(c.Key)
		c.End = bytes.Clone(c.End)
		clone.Checks = append(clone.Checks, c)
	}
	for _, w := range b.Writes {
		w.Key = bytes.Clone(w.Key)
		w.Value = bytes.Clone(w.Value)
		clone.Writes = append(clone.Writes, w)
	}
	for _, a := range b.Appends {
		a.Value = bytes.Clone(a.Value)
		clone.Appends = append(clone.Appends, a)
	}
	return clone
}
