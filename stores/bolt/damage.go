package bolt

import (
	"bytes"
	"runtime/debug"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

func damaged(cause any) error {
	return errs.New(stores.ErrCorrupt, "the bbolt file is damaged (%v): restore it from a backup", cause)
}

var errFlippedMeta = errs.New(stores.ErrCorrupt, "a bit has flipped in the bbolt file's record of its last commit: open the file once to write, which mends it")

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
