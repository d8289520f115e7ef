package txn

import (
	"context"
	"errors"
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
	// shared is nil unless turns extend to other processes.
	shared *sharedTurns
	// refuted is told of each presumption that a commit finds wrong.
	refuted func(ctx context.Context, check stores.Check) error
}

// NewRunner returns a Runner. Before a run that follows a wrong presumption, it
// calls refuted with the check that failed.
func NewRunner(store stores.Store, refuted func(context.Context, stores.Check) error) *Runner {
	return &Runner{store: store, caps: store.Capabilities(), refuted: refuted}
}

// ShareTurns makes transactions take turns with those of other processes too, on
// a store that is atomic. It keeps entries in a space, under the names of entities.
// Call it before the first Run.
func (r *Runner) ShareTurns(space string) { r.shared = newSharedTurns(r.store, space) }

// Run calls fn and commits what it wrote, and does both again after a conflict.
// A run may see inconsistent data, so its error or panic counts only once its
// reads have been found to hold.
func (r *Runner) Run(ctx context.Context, fn func(*Tx) error) error {
	t := transaction{Runner: r, ctx: ctx, turn: turn{turns: &r.turns}}
	defer t.turn.leave()
	defer t.releaseTurn()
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
	return t.giveUp()
}

func (t *transaction) giveUp() error {
	hint := ""
	if t.turn.overruns == len(patience) {
		hint = " (its function outlasted its turns: is it waiting for a goroutine that writes there with an outer ctx?)"
	}
	return errs.New(errs.ErrConflict, "gave up after %d runs, since what it read in %s kept changing%s", MaxRuns, t.lost.check.Space, hint)
}

type transaction struct {
	*Runner
	ctx  context.Context
	turn turn
	lost *conflict // that of the last run

	// held is the run's turn among processes, or nil.
	held       *heldTurn
	turnsTaken int
	// wasted is the time of the runs that lost.
	wasted time.Duration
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
			_ = t.commit(tx, false)
			if t.lost != nil {
				_ = recover()
			}
		}
		if !returned || err != nil {
			tx.rollBack(0, returned && errors.Is(err, errs.ErrUnknownOutcome))
		}
	}()
	t.turn.start(tx)
	err = fn(tx)
	returned = true
	t.turn.stop()
	if refusal := t.turn.refusal(); refusal != nil {
		return refusal
	}
	if err == nil {
		return t.commit(tx, true)
	}
	tx.rollBack(0, false)
	if unchecked := t.commit(tx, false); unchecked != nil && t.lost == nil && !errors.Is(err, unchecked) {
		return uncheckedError(err, unchecked, tx.readFailure())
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
	err := t.send(b)
	if failed, ok := errors.AsType[*stores.CheckError](err); ok && failed.Index >= 0 && failed.Index < len(b.Checks) {
		t.lost = &conflict{b, b.Checks[failed.Index], failed.Index < len(checked) && checked[failed.Index].presumed}
	}
	return err
}

// send commits b in its turn.
func (t *transaction) send(b *stores.Batch) error {
	if len(b.Writes) == 0 || t.held != nil { // others wait for a holder, so it waits for none
		return t.store.Commit(t.ctx, b)
	}
	if err := t.turn.giveWay(t.ctx, b); err != nil {
		return err
	}
	if t.shared == nil {
		return t.store.Commit(t.ctx, b)
	}
	return t.shared.commit(t.ctx, b)
}

func (t *transaction) prepareRerun(n int) error {
	t.releaseTurn()
	if t.lost.presumed {
		return t.refuted(t.ctx, t.lost.check)
	}
	t.wasted += time.Since(t.turn.began)
	if err := t.turn.wait(t.ctx, t.lost); err != nil {
		return err
	}
	if t.starving() {
		t.held = t.shared.take(t.ctx, t.turn.claim, t.turn.losses >= insistAfter)
	}
	if t.held != nil {
		t.turnsTaken++
		return nil
	}
	if t.caps.Owned || n < 2 {
		return nil
	}
	// Fall out of step with other processes.
	const longest = 32 * time.Millisecond
	return sleep(t.ctx, rand.N(min(250*time.Microsecond<<min(n, 10), longest)))
}

// A turn among processes costs two commits and makes others poll, so a quick
// transaction first tries its luck a few times.
const (
	// It takes one after quickLosses, or after slowLosses that have wasted slowWaste.
	quickLosses, slowLosses, slowWaste = 8, 2, 40 * time.Millisecond
	// After insistAfter losses it waits for an entity's turn that is held for other keys.
	insistAfter = 12
	// maxTurns bounds how long it holds others up if it loses even so: to expiry,
	// or to a program that ignores turns.
	maxTurns = 10
)

// starving reports whether the next run should have the turn among processes.
func (t *transaction) starving() bool {
	if t.shared == nil || t.turn.claim == nil || t.turnsTaken == maxTurns {
		return false
	}
	return t.turn.losses >= quickLosses || t.turn.losses >= slowLosses && t.wasted >= slowWaste
}

func (t *transaction) releaseTurn() {
	if t.held != nil {
		t.held.release(t.ctx)
		t.held = nil
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
