package embedded

import (
	"context"
	"runtime/debug"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// reader serves one call at a time, and waits in a pool between calls. It keeps its
// cursor while the published snapshot stays the same.
type reader struct {
	view
	snapshot *sharedSnapshot // the one that the cursor reads
	stripe   uint32          // which of a snapshot's counters it uses
}

// read runs fn on the published snapshot.
func (s *Store) read(ctx context.Context, fn func(*reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := s.readers.Get().(*reader)
	snapshot, err := s.snapshots.acquire(r.stripe)
	if err != nil {
		return err
	}
	return s.readSnapshot(r, snapshot, 0, fn)
}

// readSnapshot runs fn on a snapshot that r has entered, and then leaves it.
func (s *Store) readSnapshot(r *reader, snapshot *sharedSnapshot, clock expiry.Clock, fn func(*reader) error) (err error) {
	if r.snapshot != snapshot {
		r.snapshot = snapshot
		r.cursor = snapshot.Cursor()
	}
	r.clock = clock
	// A damaged file can point outside its memory map. That must be a panic, and not end the process.
	oldPanicOnFault := debug.SetPanicOnFault(true)
	defer s.endRead(r, oldPanicOnFault, &err)
	return fn(r)
}

// endRead is deferred by readSnapshot. It sets *err if the cursor failed or the engine panicked.
func (s *Store) endRead(r *reader, oldPanicOnFault bool, err *error) {
	debug.SetPanicOnFault(oldPanicOnFault)
	if failure := r.cursor.Done(); failure != nil {
		*err = failure
	}
	r.snapshot.leave(r.stripe)
	if s.config.PanicToError != nil {
		if panicked := recover(); panicked != nil {
			*err = s.config.PanicToError(panicked)
			if *err == nil {
				panic(panicked)
			}
			return // the reader is not used again, since its cursor may be in any state
		}
	}
	s.readers.Put(r)
}

// Get visits each key that is present.
func (s *Store) Get(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error {
	return s.read(ctx, func(r *reader) error { return s.get(ctx, r, keys, visit) })
}

func (s *Store) get(ctx context.Context, r *reader, keys []stores.Key, visit func(int, stores.Entry) error) (err error) {
	prefetch := s.startPrefetch(r, keys)
	defer prefetch.stop()
	for i := range keys {
		if (i+1)%contextInterval == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		var e stores.Entry
		var found bool
		if result, ok := prefetch.result(i); ok {
			e = stores.Entry{Key: keys[i].Bytes, Value: result.value, Expires: result.expires}
			found = result.found
		} else {
			found, err = r.find(keys[i].Space, keys[i].Bytes, &e)
			if err != nil {
				return err
			}
		}
		if !found {
			continue
		}
		if keys[i].Stamp {
			e.Stamp = check.Stamp(&e)
		}
		if err := visit(i, e); err != nil {
			return err
		}
	}
	return nil
}

// Scan visits the entries of each range in turn.
func (s *Store) Scan(
	ctx context.Context, ranges []stores.Range, visit func(i int, e stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	results := make([]stores.Scanned, len(ranges))
	err := s.read(ctx, func(r *reader) error { return r.scanAll(ctx, ranges, visit, results) })
	if err != nil {
		return nil, err
	}
	return results, nil
}

// ScansInParallel implements [stores.ParallelScanner].
func (s *Store) ScansInParallel() bool { return s.config.Background }

// Count returns how many entries Scan would visit.
func (s *Store) Count(ctx context.Context, rng stores.Range) (n int, err error) {
	err = s.read(ctx, func(r *reader) (err error) {
		n, err = r.count(ctx, rng)
		return err
	})
	if err != nil {
		return 0, err
	}
	return n, nil
}

// Spaces lists the spaces in order.
func (s *Store) Spaces(ctx context.Context) (spaces []string, err error) {
	err = s.read(ctx, func(r *reader) error {
		spaces = r.spaces()
		return nil
	})
	if err != nil {
		return nil, err
	}
	return spaces, nil
}

// WithSnapshot runs fn on the published snapshot, as a call that Close waits for. It is not a
// method, because each driver's public type would inherit it.
func WithSnapshot(ctx context.Context, s *Store, fn func(Snapshot) error) error {
	return s.read(ctx, func(r *reader) error { return fn(r.snapshot.Snapshot) })
}
