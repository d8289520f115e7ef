package faults

import (
	"context"
	"crypto/sha256"
	"hash/fnv"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// program is an application, which has registered its types with a DB.
type program interface {
	// populate writes what each operation starts from.
	populate(ctx context.Context) error
	// read returns all that the program has stored.
	read(ctx context.Context) (state, error)
}

// operation is one use of the public API.
type operation[P program] struct {
	name string
	// given adds to what the operation starts from.
	given func(ctx context.Context, p P) error
	// prepare makes the caller's structs, and returns the call. That is made
	// again after a failure. Its result shows no auto key, since those may differ.
	prepare func(w *fixture[P]) func(ctx context.Context) (result any, err error)
	// refusal is the error that it gives without a fault.
	refusal error
	promise promise
	// spans says that a sharded store does not offer it.
	spans bool
}

// unprepared is the prepare of an operation that needs none.
func unprepared[P program](do func(ctx context.Context, p P) (any, error)) func(*fixture[P]) func(context.Context) (any, error) {
	return func(w *fixture[P]) func(context.Context) (any, error) {
		return func(ctx context.Context) (any, error) { return do(ctx, w.program) }
	}
}

// uncached is like unprepared, but for a read, which starts with an empty cache, to reach the store.
func uncached[P program](do func(ctx context.Context, p P) (any, error)) func(*fixture[P]) func(context.Context) (any, error) {
	return func(w *fixture[P]) func(context.Context) (any, error) {
		if w.in.options != nil {
			w.db, w.program = w.open(w.store, w.in.options...)
		}
		return unprepared(do)(w)
	}
}

// suite is the operations of a program.
type suite[P program] struct {
	start      func(ctx context.Context, db *mapper.DB, sharded bool) (P, error)
	operations []operation[P]
}

// totals counts what a suite has done.
type totals struct{ calls, trials, withTwoFaults, whole, nothing, partly, unknown atomic.Int64 }

func (s suite[P]) run(t *testing.T) {
	sum := new(totals)
	t.Cleanup(func() {
		t.Logf("%d operations, %d calls to the store, %d trials, %d of them with two faults; attempts that met a fault: %d went through, %d did nothing, %d did a part, %d unknown",
			len(s.operations), sum.calls.Load(), sum.trials.Load(), sum.withTwoFaults.Load(), sum.whole.Load(), sum.nothing.Load(), sum.partly.Load(), sum.unknown.Load())
	})
	for _, op := range s.operations {
		for _, in := range settings {
			if in.effort() == (effort{}) || in.sharded && op.spans {
				continue
			}
			if testing.Short() && in != settings[0] {
				continue
			}
			t.Run(op.name+"/"+in.name, func(t *testing.T) {
				t.Parallel()
				sw := &sweep[P]{suite: s, operation: op, in: in, sum: sum}
				sw.runBaseline(t)
				sw.failEachCall(t)
			})
		}
	}
}

// sweep is the trials of one operation in one setting.
type sweep[P program] struct {
	suite[P]
	operation[P]
	in      *setting
	sum     *totals
	reached *callers
	// initial is what each trial starts from.
	initial   []stores.Write
	inspected map[[sha256.Size]byte]state
	// baseline is the attempt without a fault, calls are its calls to the store, and
	// entries counts what the store has after it.
	baseline *attempt
	calls    []call
	entries  int
}

// runBaseline runs an operation without a fault.
func (sw *sweep[P]) runBaseline(t *testing.T) {
	sw.inspected = map[[sha256.Size]byte]state{}
	synctest.Test(t, func(t *testing.T) {
		w := sw.newFixture(t, nil)
		w.must(w.program.populate(t.Context()))
		if sw.given != nil {
			w.must(sw.given(t.Context(), w.program))
		}
		sw.initial = w.contents()
	})
	synctest.Test(t, func(t *testing.T) {
		w := sw.newFixture(t, nil)
		before := w.readState()
		sw.baseline = w.attempt(sw.prepare(w), before)
		w.must(sw.baseline.checkBaseline(sw.refusal))
		sw.calls = w.store.calls
		sw.entries = len(w.contents())
		if len(sw.calls) == 0 {
			t.Fatal("the operation makes no call to the store")
		}
	})
}

func (sw *sweep[P]) failEachCall(t *testing.T) {
	name := fnv.New64()
	name.Write([]byte(t.Name()))
	random := rand.New(rand.NewPCG(*seed, name.Sum64()))
	effort := sw.in.effort()
	sw.sum.calls.Add(int64(len(sw.calls)))
	for n, c := range sw.calls {
		for _, m := range c.faultKinds() {
			if random.Float64() >= effort.share(m, len(sw.calls)) {
				continue
			}
			calls := sw.trial(t, fault{n, m})
			if later := len(calls) - n - 1; random.Float64() < effort.second && later > 0 {
				next := n + 1 + random.IntN(later)
				faultKinds := calls[next].faultKinds()
				sw.trial(t, fault{n, m}, fault{next, faultKinds[random.IntN(len(faultKinds))]})
				sw.sum.withTwoFaults.Add(1)
			}
		}
	}
}
