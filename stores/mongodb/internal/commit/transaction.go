package commit

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
	"github.com/kvmap/kvmap/stores/mongodb/internal/slots"
)

var (
	errMismatch = errors.New("the transaction did not find what it expected")
	errBlocked  = errors.New("the transaction has to wait for a notice")
	errAgain    = errors.New("the commit can begin another transaction at once")
)

// maxMismatches ends a commit whose operations never match although its checks hold.
const maxMismatches = 1000

// transaction is one attempt at a commit.
type transaction struct {
	*writer
	plan    *plan
	reading *reading
	bulk    bulk
	// facts are the shared checks that it has read, and that cannot expire.
	facts []slots.Fact
	// blockers are the notices behind errBlocked.
	blockers []string
}

// attempt runs one transaction. Unless it returns nil or ErrUnknownOutcome, nothing was applied.
func (w *writer) attempt(ctx context.Context) (err error) {
	t := transaction{writer: w}
	if t.reading, err = w.newReading(ctx); err != nil {
		return err
	}
	t.plan = newPlan(w.batch, t.reading.now)
	if t.plan.impossible {
		return t.diagnose(ctx)
	}
	if err := t.prepare(ctx); err != nil {
		return err
	}
	session := w.slot.Session
	inside, err := slots.Begin(ctx, session)
	if err != nil {
		return err
	}
	err = t.apply(inside)
	switch {
	case err == nil:
		return t.commit(ctx)
	case errors.Is(err, errBlocked):
		slots.Abort(ctx, session)
		if err := w.slot.Await(ctx, t.blockers); err != nil {
			return err
		}
		return errAgain
	case errors.Is(err, errMismatch), errors.Is(err, stores.ErrConflict), failure.HasCode(err, failure.DuplicateKey):
		slots.Abort(ctx, session)
		return t.diagnose(ctx)
	case failure.HasCode(err, failure.WriteConflict):
		slots.Abort(ctx, session)
	}
	return err
}

// prepare takes a slot, publishes the notice if one is needed, and builds the operations.
func (t *transaction) prepare(ctx context.Context) error {
	if t.slot == nil {
		err := t.inTime(ctx, func(ctx context.Context) (err error) {
			t.slot, err = t.slots.Acquire(ctx)
			return err
		})
		if err != nil {
			return err
		}
	}
	notice := t.plan.notice
	if !t.published && (t.mayRemoveMarked || !notice.Empty()) {
		notice.Writes = slices.Concat(notice.Writes, t.plan.removals)
		err := t.inTime(ctx, func(ctx context.Context) error {
			return t.slot.Publish(ctx, notice, t.priority, t.plan.newEpoch)
		})
		if err != nil {
			return err
		}
		t.published = true
		t.announced = len(t.plan.removals)
		return errAgain // publishing may have taken long, so expiry is judged anew
	}
	t.bulk = bulk{
		revision:  layout.NewRevision(),
		now:       int64(t.reading.now),
		announced: t.published && t.announced == len(t.plan.removals),
		expired:   t.expired,
	}
	return t.build(ctx)
}

func (t *transaction) build(ctx context.Context) error {
	filter, update := t.slot.Lock(t.plan.claim)
	t.bulk.update(inSlots, filter, update, false)
	if t.published {
		t.bulk.delete(inSlots, byID(t.slot.NoticeID()).Build())
	}
	for i := range t.plan.targets {
		t.bulk.add(&t.plan.targets[i])
	}
	if len(t.batch.Appends) == 0 {
		return nil
	}
	ops, err := t.logs.Ops(ctx, t.slot.ID(), t.batch.Appends, inLogEntries, inLogHeads)
	if err != nil {
		return err
	}
	for _, op := range ops {
		encoded, err := bson.Marshal(op)
		if err != nil {
			return err
		}
		t.bulk.ops = append(t.bulk.ops, encoded)
	}
	return nil
}

// apply does all but commit. It reads before it writes, since checks are of the state before the batch.
func (t *transaction) apply(ctx context.Context) error {
	remembered, unknown := t.splitShared(t.plan.shared)
	if err := t.read(ctx, unknown, t.plan.guarded); err != nil {
		return err
	}
	// A router sends unordered operations to all shards at once. Those on one key keep their
	// order in practice, and the counts would show it if they did not.
	unmatched, err := t.send(ctx, t.bulk.ops, t.mismatches > 2)
	if err != nil || unmatched == 0 {
		return err
	}
	if unmatched != 1 {
		return errMismatch
	}
	notices, wasLocked, err := t.slot.Inspect(ctx)
	if err != nil {
		return err
	}
	if wasLocked {
		return errMismatch
	}
	var revoked []string
	if t.blockers, revoked = t.slot.Sort(notices, t.plan.claim, t.priority); len(t.blockers) > 0 {
		return errBlocked
	}
	if err := t.slot.Revoke(ctx, revoked); err != nil {
		return err
	}
	_, forgotten := t.splitShared(remembered)
	return t.read(ctx, forgotten, nil)
}

// splitShared tells the checks that the slot knows to hold from the others.
func (t *transaction) splitShared(checks []stores.Check) (known, unknown []stores.Check) {
	for _, c := range checks {
		if t.slot.Knows(factOf(&c)) {
			known = append(known, c)
		} else {
			unknown = append(unknown, c)
		}
	}
	return known, unknown
}

func (t *transaction) read(ctx context.Context, shared, guarded []stores.Check) error {
	if len(shared)+len(guarded) == 0 {
		return nil
	}
	if err := t.reading.evaluate(ctx, slices.Concat(shared, guarded)); err != nil {
		return err
	}
	for _, c := range shared {
		if !t.plan.newEpoch && t.reading.found[layout.ID(c.Space, c.Key)].Expires == 0 {
			t.facts = append(t.facts, factOf(&c))
		}
	}
	return nil
}

// diagnose finds the check that failed. If all hold, the transaction met an expired document
// or a mark, lost its notice, or had a snapshot that was too early, and the next one allows for that.
func (t *transaction) diagnose(ctx context.Context) error {
	expired, err := t.verify(ctx, t.batch.Checks)
	if err != nil {
		return err
	}
	if maps.Equal(expired, t.expired) && len(t.plan.removals) > 0 {
		t.mayRemoveMarked = true
	}
	t.expired = expired
	t.published = false
	if t.mismatches++; t.mismatches > maxMismatches {
		return errMismatch
	}
	return errAgain
}

// commit asks until the server says how the transaction ended. It applies one at most once.
func (t *transaction) commit(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, t.ns.Timeout)
	defer cancel()
	var pause slots.Backoff
	var refusal error
	for {
		err := t.slot.Session.CommitTransaction(bounded)
		switch {
		case err == nil:
			t.slot.Committed(t.facts)
			if len(t.batch.Appends) > 0 {
				t.logs.Appended(t.batch.Appends)
			}
			return nil
		case failure.Transient(err) && !failure.UnknownCommit(err) && !mongo.IsNetworkError(err) && !failure.NoServer(err):
			if refusal != nil {
				return refusal
			}
			return err
		case !passes(err) && !failure.UnknownCommit(err) && !failure.NoServer(err):
			refusal = err
		}
		if pause.Wait(bounded) != nil {
			return stores.Errorf(stores.ErrUnknownOutcome, "the commit may or may not have been applied: %w", errors.Join(ctx.Err(), err))
		}
	}
}
