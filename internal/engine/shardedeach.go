package engine

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/errs"
)

// atOnce is how many records of one call are under way on a sharded store.
const atOnce = 64

// concurrently calls do for each number below n. That may run the application's
// code, so a panic or a Goexit is passed on to the caller, once all calls have ended.
func concurrently(n int, do func(i int)) {
	var next atomic.Int64
	var escape atomic.Pointer[any]
	var workers sync.WaitGroup
	for range min(n, atOnce) {
		workers.Go(func() {
			returned := false
			defer func() {
				if !returned {
					cause := recover()
					escape.CompareAndSwap(nil, &cause)
				}
			}()
			for i := int(next.Add(1)) - 1; i < n && escape.Load() == nil; i = int(next.Add(1)) - 1 {
				do(i)
			}
			returned = true
		})
	}
	workers.Wait()
	if cause := escape.Load(); cause != nil && *cause != nil {
		panic(*cause)
	} else if cause != nil {
		runtime.Goexit()
	}
}

// failure is fail for the list of a PartialError, where each part has a key.
func (f *fit) failure(key []byte, err error) *errs.Error {
	part := &errs.Error{Entity: f.Name, Key: f.keyValue(key), Err: err}
	if placed, ok := err.(*errs.Error); ok { //nolint:errorlint // only an outermost Error is ours to extend
		part.Field = placed.Field
		part.Err = placed.Err
	}
	return part
}

// partly returns the error of a write in which some records failed, or nil.
func partly(failed []*errs.Error) error {
	if len(failed) == 0 {
		return nil
	}
	return &errs.PartialError{Failed: failed}
}
