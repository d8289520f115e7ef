package commit

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb/internal/changes"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
	"github.com/kvmap/kvmap/stores/mongodb/internal/slots"
)

// The codes of an operation whose session another process has taken for stalled.
const (
	cursorKilled = 237
	interrupted  = 11601
)

// Committer makes the commits of one store handle. It is safe for concurrent use.
type Committer struct {
	ns      *layout.Namespace
	admin   *mongo.Database
	entries *mongo.Collection
	// applied is entries, with the writes that have yet to reach a majority.
	applied *mongo.Collection
	// collections is the nsInfo of a bulkWrite.
	collections []byte
	slots       *slots.Pool
	logs        *changes.Logs
}

// New makes no request.
func New(ns *layout.Namespace, logs *changes.Logs) *Committer {
	collections := bsoncore.NewArrayBuilder()
	for _, c := range []layout.Collection{
		inEntries: layout.Entries, inSlots: slots.Collection, inLogEntries: changes.Entries, inLogHeads: changes.Heads,
	} {
		collections.AppendDocument(document().AppendString("ns", ns.FullName(c)).Build())
	}
	return &Committer{
		ns:          ns,
		admin:       ns.Client.Database("admin", options.Database().SetReadPreference(readpref.Primary()).SetRegistry(bson.NewRegistry())),
		entries:     ns.Collection(layout.Entries),
		applied:     ns.Collection(layout.Entries).Clone(options.Collection().SetReadConcern(readconcern.Local())),
		collections: collections.Build(),
		slots:       slots.NewPool(ns),
		logs:        logs,
	}
}

// Close removes the handle's slots. No commit may be under way.
func (c *Committer) Close() { c.slots.Close() }

// Dropped makes all handles forget what they know of a space whose entries were deleted outside a commit.
func (c *Committer) Dropped(ctx context.Context, space string) error {
	if space != stores.ReadMostlySpace {
		return nil
	}
	return c.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: space, Key: []byte{0}, Delete: true}}})
}

// Commit is [stores.Store.Commit], for a batch that has been admitted.
func (c *Committer) Commit(ctx context.Context, b *stores.Batch) error {
	ctx = layout.WithoutSession(ctx)
	switch {
	case len(b.Writes) > 0:
		w := writer{Committer: c, batch: b, priority: slots.NewPriority()}
		return w.run(ctx)
	case len(b.Checks) > 0:
		_, err := c.verify(ctx, b.Checks)
		return err
	}
	return nil
}

// writer is a commit with writes, over all its transactions.
type writer struct {
	*Committer
	batch    *stores.Batch
	priority slots.Priority
	slot     *slots.Slot
	// published says that the slot has a notice for the commit, as far as is known.
	published bool
	// announced is how many removals that notice has. A write becomes one when its expiry passes.
	announced int

	// What earlier transactions have shown:
	expired map[string]layout.Revision
	// mayRemoveMarked says that the removals need a notice.
	mayRemoveMarked bool
	// mismatches counts the transactions that found a difference though the checks held afterwards.
	mismatches int
}

func (w *writer) run(ctx context.Context) error {
	defer w.release()
	var pause slots.Backoff
	var failingSince time.Time
	for {
		err := w.attempt(ctx)
		switch {
		case err == nil, errors.Is(err, stores.ErrConflict):
			return err
		case errors.Is(err, stores.ErrUnknownOutcome):
			w.abandon()
			return err
		case errors.Is(err, errAgain):
			failingSince = time.Time{}
			continue
		case failure.HasCode(err, failure.WriteConflict):
			failingSince = time.Time{}
		default:
			w.abandon()
			if failingSince.IsZero() {
				failingSince = time.Now()
			}
			if !passes(err) || time.Since(failingSince) >= w.ns.Timeout {
				return explain(ctx, err)
			}
		}
		if err := pause.Wait(ctx); err != nil {
			return err
		}
	}
}

// passes reports whether another transaction may succeed where one failed with err.
func passes(err error) bool {
	if failure.NoServer(err) || failure.HasCode(err, failure.TransactionTooLargeForCache) {
		return false
	}
	return errors.Is(err, slots.ErrExpired) || failure.Transient(err) || failure.Outage(err) ||
		failure.HasCode(err, interrupted, cursorKilled, failure.NoSuchTransaction, failure.QueryPlanKilled, failure.CursorNotFound)
}

func explain(ctx context.Context, err error) error {
	if ctx.Err() == nil && passes(err) && !failure.Outage(err) {
		return stores.Errorf(stores.ErrUnavailable, "the server keeps ending the transaction: %w", err)
	}
	return failure.Explain(ctx, err)
}

// inTime ends a step at the store's timeout, since a write waits for a majority for as long as there is none.
func (w *writer) inTime(ctx context.Context, step func(context.Context) error) error {
	if own, ok := ctx.Deadline(); ok && time.Until(own) < w.ns.Timeout {
		return step(ctx)
	}
	bounded, cancel := context.WithTimeout(ctx, w.ns.Timeout)
	defer cancel()
	err := step(bounded)
	// The server is told of the deadline, and gives up just before it.
	late := bounded.Err() != nil || failure.HasCode(err, failure.MaxTimeMSExpired)
	if err != nil && late && ctx.Err() == nil {
		return stores.Errorf(stores.ErrUnavailable, "MongoDB did not confirm a write within the timeout of %v", w.ns.Timeout)
	}
	return err
}

func (w *writer) release() {
	if w.slot != nil {
		w.slot.Release()
	}
}

func (w *writer) abandon() {
	if w.slot != nil {
		w.slot.Abandon()
	}
	w.slot = nil
	w.published = false
}
