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
	queue conflictQueue
	// shared is nil unless turns extend to other processes.
	shared             *sharedTurns
	onWrongPresumption func(ctx context.Context, failed stores.Check) error
}

// NewRunner returns a Runner. When something that a run took for granted with
// [Tx.Presume] proves wrong, it calls onWrongPresumption before the next run, and an
// error from that ends the transaction. The argument is the check that failed, or
// the zero Check if a read found the mistake before the commit.
func NewRunner(store stores.Store, onWrongPresumption func(context.Context, stores.Check) error) *Runner {
	return &Runner{store: store, caps: store.Capabilities(), onWrongPresumption: onWrongPresumption}
}

// ShareTurns makes transactions take turns with those of other processes too. The
// store must be atomic. The turns are kept in space, under the names of entities.
// Call it before the first Run.
func (r *Runner) ShareTurns(space string) { r.shared = newSharedTurns(r.store, space) }

// OnTurnFailure sets what is told when a turn cannot be renewed or ended. Call it after ShareTurns.
func (r *Runner) OnTurnFailure(report func(error)) { r.shared.onFailure = report }

// Run calls fn and commits what it wrote, and does both again after a conflict.
// A run may see inconsistent data, so an error or a panic of fn is passed on only
// after the run's reads have been checked.
func (r *Runner) Run(ctx context.Context, fn func(*Tx) error) error {
	t := transaction{Runner: r, ctx: ctx, contender: contender{queue: &r.queue}}
	defer t.contender.leaveQueue()
	defer t.releaseSharedTurn()
	for reruns := range MaxRuns {
		if err := ctx.Err(); err != nil {
			return err
		}
		tx := &Tx{Reruns: reruns, store: r.store}
		err := t.runOnce(tx, fn)
		if t.conflict != nil {
			err = t.prepareRerun(reruns)
		}
		tx.releaseBuffers()
		if t.conflict == nil || err != nil {
			return err
		}
	}
	return t.tooManyRunsError()
}

// transaction is the state of one call of Run, which lasts from one run to the next.
type transaction struct {
	*Runner
	ctx       context.Context
	contender contender
	// conflict is what the last run lost, or nil.
	conflict *conflict
	// timeLost is the total time of the runs that lost to other writers.
	timeLost time.Duration

	// sharedTurn is the present run's turn among processes, or nil.
	sharedTurn       *heldTurn
	sharedTurnsTaken int
}

// conflict is a commit that a check refused.
type conflict struct {
	// batch is valid until the next run.
	batch  *stores.Batch
	failed stores.Check
	// presumed says that the check came from Tx.Presume, so no other writer need be involved.
	presumed bool
}

// runOnce calls fn and commits. If it sets t.conflict, its result does not count.
func (t *transaction) runOnce(tx *Tx, fn func(*Tx) error) (err error) {
	t.conflict = nil
	returned := false
	defer func() {
		if returned {
			if err != nil {
				tx.rollBack(0, errors.Is(err, errs.ErrUnknownOutcome))
			}
			return
		}
		// fn has panicked, or has ended its goroutine. A panic that may come from
		// inconsistent reads is dropped, and the transaction runs again.
		t.contender.endRun()
		_ = t.checkReads(tx) // only a conflict matters
		if t.conflict != nil {
			_ = recover()
		}
		tx.rollBack(0, false)
	}()
	t.contender.beginRun(tx)
	fnErr := fn(tx)
	returned = true
	t.contender.endRun()

	if err := t.contender.nestedWriteError(); err != nil {
		return err
	}
	if fnErr != nil {
		return t.confirmFailure(tx, fnErr)
	}
	return t.commit(tx, true)
}

// confirmFailure rolls back a run whose function failed, and checks its reads. It
// returns the error for the caller.
func (t *transaction) confirmFailure(tx *Tx, fnErr error) error {
	tx.rollBack(0, false)
	checkErr := t.checkReads(tx)
	if checkErr == nil || t.conflict != nil || errors.Is(fnErr, checkErr) {
		return fnErr
	}
	return uncheckedError(fnErr, checkErr, tx.lastReadErr())
}

func (t *transaction) checkReads(tx *Tx) error { return t.commit(tx, false) }

// commit sends the run's checks, with its writes if asked. If a check fails, it sets t.conflict.
func (t *transaction) commit(tx *Tx, withWrites bool) error {
	changedCount, err := tx.checkFirstCount(t.ctx)
	if err != nil {
		return err
	}
	b, checked := tx.batch(withWrites)
	if changedCount != nil {
		t.conflict = &conflict{batch: b, failed: *changedCount}
		return errs.ErrConflict
	}
	if tx.wrongPresumption {
		t.conflict = &conflict{batch: b, presumed: true}
		return errs.ErrConflict
	}
	// One read of one key is consistent by itself.
	readOneKey := len(b.Checks) == 1 && len(checked) == 1 && !checked[0].presumed
	if len(b.Writes) == 0 && (len(b.Checks) == 0 || readOneKey) {
		return nil
	}
	err = t.send(b)
	if err == nil {
		t.contender.noteCommit(b)
		return nil
	}
	if refused, ok := errors.AsType[*stores.CheckError](err); ok && refused.Index >= 0 && refused.Index < len(b.Checks) {
		i := refused.Index
		t.conflict = &conflict{batch: b, failed: b.Checks[i], presumed: i < len(checked) && checked[i].presumed}
	}
	return err
}

// send commits b, after waiting for the turns that its writes would disturb.
func (t *transaction) send(b *stores.Batch) error {
	// Other processes wait for the holder of a shared turn, so it must wait for nobody.
	if len(b.Writes) == 0 || t.sharedTurn != nil {
		return t.store.Commit(t.ctx, b)
	}
	if err := t.contender.waitToCommit(t.ctx, b); err != nil {
		return err
	}
	if t.shared == nil {
		return t.store.Commit(t.ctx, b)
	}
	return t.shared.commit(t.ctx, b)
}

// prepareRerun does what gives the next run a better chance than the one that lost.
func (t *transaction) prepareRerun(reruns int) error {
	t.releaseSharedTurn()
	if t.conflict.presumed {
		return t.onWrongPresumption(t.ctx, t.conflict.failed)
	}
	t.timeLost += time.Since(t.contender.runBegan)
	if err := t.contender.waitToRerun(t.ctx, t.conflict); err != nil {
		return err
	}
	if t.needsSharedTurn() {
		waitForAny := t.contender.losses >= lossesBeforeWaitingForAny
		t.sharedTurn = t.shared.acquire(t.ctx, t.contender.reservation, waitForAny)
	}
	if t.sharedTurn != nil {
		t.sharedTurnsTaken++
		return nil
	}
	if t.caps.Owned || reruns < 2 {
		return nil
	}
	return Sleep(t.ctx, backoff(reruns))
}

// backoff returns a random pause, so that processes which keep colliding fall out of step.
func backoff(reruns int) time.Duration {
	const unit, longest = 250 * time.Microsecond, 32 * time.Millisecond
	return rand.N(min(unit<<min(reruns, 10), longest))
}

// A turn among processes costs two commits and makes others poll, so a transaction
// first just runs again a few times.
const (
	// Any transaction takes a shared turn after this many losses.
	lossesBeforeSharedTurn = 8
	// A slow one takes it after slowLosses, if those took slowTimeLost together.
	slowLosses   = 2
	slowTimeLost = 40 * time.Millisecond
	// After this many losses, it waits for an entity's turn even if that is held for other keys.
	lossesBeforeWaitingForAny = 12
	// maxSharedTurns bounds how long it holds others up if it loses even in its turns:
	// to expiry, or to a program that ignores turns.
	maxSharedTurns = 10
)

// needsSharedTurn reports whether the next run should have the turn among processes.
func (t *transaction) needsSharedTurn() bool {
	if t.shared == nil || t.contender.reservation == nil || t.sharedTurnsTaken == maxSharedTurns {
		return false
	}
	losses := t.contender.losses
	return losses >= lossesBeforeSharedTurn || losses >= slowLosses && t.timeLost >= slowTimeLost
}

func (t *transaction) releaseSharedTurn() {
	if t.sharedTurn != nil {
		t.sharedTurn.release(t.ctx)
		t.sharedTurn = nil
	}
}

func (t *transaction) tooManyRunsError() error {
	hint := ""
	if t.contender.outOfTurns() {
		hint = " (other writers stopped waiting for its function, which took too long: " +
			"is it waiting for a goroutine that writes there with an outer ctx?)"
	}
	return errs.New(errs.ErrConflict, "gave up after %d runs, since what it read in %s kept changing%s",
		MaxRuns, t.conflict.failed.Space, hint)
}

// Sleep waits for d, or returns the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
