package txn

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// MaxRuns is how often a transaction runs before it gives up with ErrConflict.
const MaxRuns = 100

// Runner runs the transactions of one process on one store.
type Runner struct {
	store stores.Store
	caps  stores.Capabilities
	turns turns
	// refuted is told of each presumption that a commit finds wrong.
	refuted func(ctx context.Context, check stores.Check) error
}

// NewRunner returns a Runner. Before a run that follows a wrong presumption, it
// calls refuted with the check that failed.
func NewRunner(store stores.Store, refuted func(context.Context, stores.Check) error) *Runner {
	return &Runner{store: store, caps: store.Capabilities(), refuted: refuted}
}

// Run calls fn and commits what it wrote, and does both again after a conflict.
// A run may see inconsistent data, so its error or panic counts only once its
// reads have been found to hold.
func (r *Runner) Run(ctx context.Context, fn func(*Tx) error) error {
	t := transaction{Runner: r, ctx: ctx, turn: turn{turns: &r.turns}}
	defer t.turn.leave()
	for n := range MaxRuns {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := t.run(&Tx{Reruns: n, store: r.store}, fn); t.lost == nil {
			return err
		}
		if err := t.prepareRerun(n); err != nil {
			return err
		}
	}
	return errs.New(errs.ErrConflict, "gave up after %d runs, since others kept changing what it read in %s", MaxRuns, t.lost.check.Space)
}

type transaction struct {
	*Runner
	ctx  context.Context
	turn turn
	lost *conflict // that of the last run
}

type conflict struct {
	batch    *stores.Batch
	check    stores.Check
	presumed bool
}

func (t *transaction) run(tx *Tx, fn func(*Tx) error) (err error) {
	t.lost = nil
	returned := false
	defer func() {
		if !returned {
			t.turn.stop()
			if _ = t.commit(tx, false); t.lost != nil {
				_ = recover()
			}
		}
		if !returned || err != nil {
			tx.rollBack(0, returned && errors.Is(err, errs.ErrUnknownOutcome))
		}
	}()
	t.turn.start()
	err = fn(tx)
	returned = true
	t.turn.stop()
	if err == nil {
		return t.commit(tx, true)
	}
	tx.rollBack(0, false)
	if unchecked := t.commit(tx, false); unchecked != nil && t.lost == nil && !errors.Is(err, unchecked) {
		return fmt.Errorf("%w, so the reads that led to this error could not be checked: %v", unchecked, err) //nolint:errorlint // err must not count
	}
	return err
}

// commit sends the run's checks, with its writes if asked, and notes a conflict.
func (t *transaction) commit(tx *Tx, withWrites bool) error {
	b, checked := tx.batch(withWrites)
	if tx.outdated {
		t.lost = &conflict{batch: b, presumed: true}
		return errs.ErrConflict
	}
	if len(b.Writes) == 0 && (len(b.Checks) == 0 || len(b.Checks) == 1 && len(checked) == 1 && !checked[0].presumed) {
		return nil // one key, read once, was read consistently
	}
	if len(b.Writes) > 0 {
		if err := t.turn.giveWay(t.ctx, b); err != nil {
			return err
		}
	}
	err := t.store.Commit(t.ctx, b)
	if failed, ok := errors.AsType[*stores.CheckError](err); ok && failed.Index >= 0 && failed.Index < len(b.Checks) {
		t.lost = &conflict{b, b.Checks[failed.Index], failed.Index < len(checked) && checked[failed.Index].presumed}
	}
	return err
}

func (t *transaction) prepareRerun(n int) error {
	if t.lost.presumed {
		return t.refuted(t.ctx, t.lost.check)
	}
	if err := t.turn.wait(t.ctx, t.lost.batch); err != nil || t.caps.Owned || n < 2 {
		return err
	}
	// Other processes take no turns, so fall out of step with them.
	const longest = 32 * time.Millisecond
	select {
	case <-time.After(rand.N(min(250*time.Microsecond<<min(n, 10), longest))):
		return nil
	case <-t.ctx.Done():
		return t.ctx.Err()
	}
}
