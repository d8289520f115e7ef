package bolt

import (
	"bytes"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

func damaged(cause any) error {
	return errs.New(stores.ErrCorrupt, "the bbolt file is damaged (%v): restore it from a backup", cause)
}

// blame explains a panic that is unwinding, if the file caused it: one from
// inside bbolt, or a fault on bytes that bbolt pointed to.
func blame(panicked any) error {
	_, fault := panicked.(interface{ Addr() uintptr })
	if fault || bytes.Contains(debug.Stack(), []byte("go.etcd.io/bbolt.")) {
		return damaged(panicked)
	}
	return nil
}

// guard runs fn, which only handles the file, and turns its panics into errors.
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = damaged(p)
		}
	}()
	return fn()
}

// checkFlat must precede whatever descends into nested buckets. One flipped bit
// makes an entry look like one, and bbolt can loop for ever inside it.
func checkFlat(b *bbolt.Bucket) error {
	return b.ForEachBucket(func([]byte) error { return damaged("an entry is marked as a bucket") })
}
