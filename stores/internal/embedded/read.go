package embedded

import (
	"context"
	"runtime/debug"
	"slices"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
)

// reader serves one call at a time, and keeps its cursor while the published
// snapshot stays the same.
type reader struct {
	view
	lease  *lease
	stripe uint32
}

// read runs fn on the published snapshot.
func (s *Store) read(ctx context.Context, fn func(*reader) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := s.readers.Get().(*reader)
	l, err := s.current.acquire(r.stripe)
	if err != nil {
		return err
	}
	return s.readLease(r, l, fn)
}

// readLease runs fn on a snapshot that r has been counted into, and leaves it.
func (s *Store) readLease(r *reader, l *lease, fn func(*reader) error) (err error) {
	if r.lease != l {
		r.lease = l
		r.cursor = l.snapshot.Cursor()
	}
	r.clock = 0
	defer s.endRead(r, debug.SetPanicOnFault(true), &err)
	return fn(r)
}

func (s *Store) endRead(r *reader, panicOnFault bool, err *error) {
	debug.SetPanicOnFault(panicOnFault)
	if failure := r.cursor.Done(); failure != nil {
		*err = failure
	}
	r.lease.leave(r.stripe)
	if s.config.Blame != nil {
		if p := recover(); p != nil {
			*err = s.config.Blame(p)
			if *err == nil {
				panic(p)
			}
			return
		}
	}
	s.readers.Put(r)
}

// Get visits each key that is present.
func (s *Store) Get(ctx context.Context, keys []stores.Key, visit func(i int, e stores.Entry) error) error {
	return s.read(ctx, func(r *reader) (err error) {
		scout := s.sendScout(r.lease, keys)
		defer scout.recall()
		for i := range keys {
			if (i+1)%contextInterval == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			var e stores.Entry
			var found bool
			if f, scouted := scout.take(i); scouted {
				e = stores.Entry{Key: keys[i].Bytes, Value: f.value, Expires: f.expires}
				found = f.live
			} else {
				found, err = r.find(keys[i].Space, keys[i].Bytes, &e)
			}
			if found {
				if keys[i].Stamp {
					e.Stamp = check.Stamp(&e)
				}
				err = visit(i, e)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Scan visits the entries of each range in turn.
func (s *Store) Scan(ctx context.Context, ranges []stores.Range, visit func(i int, e stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	results := make([]stores.Scanned, len(ranges))
	err := s.read(ctx, func(r *reader) (err error) {
		for i := 0; i < len(ranges) && err == nil; i++ {
			_, err = r.walk(ctx, &ranges[i], i, visit, &results[i])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Count returns how many entries Scan would visit.
func (s *Store) Count(ctx context.Context, rng stores.Range) (n int, err error) {
	rng.Stamp = false
	err = s.read(ctx, func(r *reader) (err error) {
		n, err = r.walk(ctx, &rng, 0, nil, nil)
		return err
	})
	return n, err
}

// Spaces lists the spaces in order.
func (s *Store) Spaces(ctx context.Context) (spaces []string, err error) {
	err = s.read(ctx, func(r *reader) error {
		spaces = slices.DeleteFunc(r.cursor.Spaces(), hidden)
		return nil
	})
	return spaces, err
}

// WithSnapshot runs fn on the published snapshot, as a call that Close waits for.
func WithSnapshot(ctx context.Context, s *Store, fn func(Snapshot) error) error {
	return s.read(ctx, func(r *reader) error { return fn(r.lease.snapshot) })
}
