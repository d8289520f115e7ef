package faults

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// fixture is a program on a store that is about to fail.
type fixture[P program] struct {
	*sweep[P]
	t       *testing.T
	store   *faultyStore
	db      *mapper.DB
	program P
	// held are the structs that the caller passes to a write.
	held []entity
}

// trial attempts the operation under some faults, and again while that is safe,
// until it goes through. It returns the calls that the store got. Its bubble
// fails it if a call hangs or leaves a goroutine behind.
func (sw *sweep[P]) trial(t *testing.T, faults ...fault) (calls []call) {
	sw.sum.trials.Add(1)
	synctest.Test(t, func(t *testing.T) {
		w := sw.newFixture(t, faults)
		for before, do := w.readState(), sw.prepare(w); ; {
			a := w.attempt(do, before)
			w.must(a.check(sw.baseline, sw.promise, sw.in.sharded))
			a.addTo(sw.sum)
			if a.endedNormally(sw.baseline) {
				if n := len(w.contents()); n != sw.entries {
					w.must(fmt.Errorf("the store has %d entries, and %d without a fault", n, sw.entries))
				}
				break
			}
			if sw.promise != resumable && !a.after.equal(before) {
				w.must(stillWorks(t.Context(), w.db))
				break
			}
			before = a.after
			time.Sleep(20 * time.Second) // a lock that could not be freed runs out
		}
		calls = w.store.calls
	})
	return calls
}

func (sw *sweep[P]) newFixture(t *testing.T, faults []fault) *fixture[P] {
	data := sw.in.open(t)
	w := &fixture[P]{sweep: sw, t: t, store: &faultyStore{Store: data, caps: data.Capabilities(), faults: faults, reached: sw.reached}}
	w.store.snapshots = sw.in.snapshots
	if sw.in.maxOps > 0 {
		w.store.caps.MaxBatchOps = sw.in.maxOps
	}
	w.must(fill(t.Context(), data, sw.initial))
	w.db, w.program = w.open(w.store, sw.in.options...)
	return w
}

func (w *fixture[P]) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("seed %d, %v: %v", *seed, w.store.faults, err)
	}
}

func (w *fixture[P]) open(store stores.Store, opts ...mapper.Option) (*mapper.DB, P) {
	opts = append([]mapper.Option{mapper.EncryptionKeys(currentKey, formerKey)}, opts...)
	db, err := mapper.New(w.t.Context(), store, opts...)
	w.must(err)
	w.t.Cleanup(func() { w.must(db.Close()) })
	p, err := w.start(w.t.Context(), db, w.in.sharded)
	w.must(err)
	return db, p
}

// another starts the program again on the same data, with no cache and no faults.
func (w *fixture[P]) another() (*mapper.DB, P) {
	return w.open(&faultyStore{Store: w.store.Store, caps: w.store.caps})
}

func (w *fixture[P]) contents() []stores.Write {
	contents, err := contentsOf(w.t.Context(), w.store.Store)
	w.must(err)
	return contents
}

// readState reads through the program's own DB, and so fills its cache.
func (w *fixture[P]) readState() state {
	w.t.Helper()
	s, err := w.program.read(w.t.Context())
	w.must(err)
	return s
}

func (w *fixture[P]) attempt(do func(context.Context) (any, error), before state) *attempt {
	a := &attempt{before: before, passed: snapshot(w.held)}
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	w.store.begin(cancel)
	a.result, a.err = do(ctx)
	synctest.Wait() // for what it does in the background
	a.injections = w.store.end()
	a.left = snapshot(w.held)

	var err error
	a.after, err = w.inspect()
	if err == nil {
		if own := w.readState(); !own.equal(a.after) {
			err = fmt.Errorf("the DB reads other than a new one: %s", a.after.diff(own))
		}
	}
	if err != nil {
		w.must(fmt.Errorf("after the error %q, %w", fmt.Sprint(a.err), err))
	}
	return a
}

// inspect reads the store through a new DB, and verifies it. Most trials end in
// the same few contents, and those are inspected once.
func (w *fixture[P]) inspect() (state, error) {
	contents := digest(w.contents())
	if s, known := w.inspected[contents]; known {
		return s, nil
	}
	db, restarted := w.another()
	s, err := restarted.read(w.t.Context())
	if err != nil {
		return nil, err
	}
	problems, err := db.Verify(w.t.Context())
	if len(problems) > 0 || err != nil && (!errors.Is(err, mapper.ErrSchema) || !s.hasClosed()) {
		return nil, errors.Join(fmt.Errorf("the problems are %v", problems), err)
	}
	w.inspected[contents] = s
	return s, nil
}

// stillWorks shows that a DB takes a new entity and a transaction.
func stillWorks(ctx context.Context, db *mapper.DB) error {
	counters, err := kv.OpenCounters(ctx, db, "afterwards")
	if err != nil {
		return err
	}
	if n, err := counters.Add(ctx, "n", 1); err != nil || n != 1 {
		return errors.Join(fmt.Errorf("afterwards, a new counter comes to %d", n), err)
	}
	return nil
}
