package commit

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/mongodb/internal/changes"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
	"github.com/kvmap/kvmap/stores/mongodb/internal/slots"
)

// The codes with which a chunk's move can end a transaction.
const (
	lockTimeout       = 24
	migrationConflict = 272
	staleConfig       = 13388
)

// The most keys and ranges in one request.
const (
	maxReadKeys   = 1500
	maxReadRanges = 128
)

var (
	withoutValue = bson.D{{Key: layout.FieldValue, Value: 0}}
	idIndex      = bson.D{{Key: layout.FieldID, Value: 1}}
)

// reading evaluates checks by reading, in the session that its calls' contexts have.
type reading struct {
	*Committer
	source *mongo.Collection
	now    expiry.Clock
	// found has the documents of the keys that were read, without values, by _id.
	found map[string]layout.Document
}

func (c *Committer) newReading(ctx context.Context) (*reading, error) {
	now, err := c.ns.Clock.Now(ctx)
	return &reading{Committer: c, source: c.entries, now: expiry.Clock(now)}, err
}

// verify returns a [stores.CheckError] unless the checks hold in a snapshot that has every
// commit that has returned. It also returns the revisions of the expired documents among their keys.
func (c *Committer) verify(ctx context.Context, checks []stores.Check) (expired map[string]layout.Revision, err error) {
	var r *reading
	err = failure.Retry(ctx, c.ns.Timeout, func() (err error) {
		if r, err = c.newReading(ctx); err != nil {
			return err
		}
		return r.evaluateNow(ctx, checks)
	}, failure.SnapshotTooOld, failure.SnapshotUnavailable, failure.StaleChunkHistory,
		failure.QueryPlanKilled, failure.CursorNotFound, failure.NoSuchTransaction, failure.WriteConflict,
		lockTimeout, staleConfig, migrationConflict)
	if err != nil {
		return nil, err
	}
	expired = map[string]layout.Revision{}
	for id, doc := range r.found {
		if r.now.Passed(doc.Expires) {
			expired[id] = doc.Revision
		}
	}
	return expired, nil
}

func (r *reading) evaluateNow(ctx context.Context, checks []stores.Check) error {
	session, err := r.ns.Client.StartSession(options.Session().SetSnapshot(!r.ns.Sharded).SetCausalConsistency(r.ns.Sharded))
	if err != nil {
		return err
	}
	defer session.EndSession(ctx)
	ctx = mongo.NewSessionContext(ctx, session)
	if !r.ns.Sharded {
		return r.evaluate(ctx, checks)
	}
	// A read with any afterClusterTime waits for a prepared transaction that wrote its documents.
	if err := session.AdvanceOperationTime(&bson.Timestamp{T: 1, I: 1}); err != nil {
		return err
	}
	if settled, err := r.catchUp(ctx, checks); settled || err != nil {
		return err
	}
	return slots.View(ctx, session, func(ctx context.Context) error { return r.evaluate(ctx, checks) })
}

// catchUp reads from the shards that the checks concern, since a router takes a snapshot at
// the latest time that it has heard of. It reports whether that has settled the checks.
func (r *reading) catchUp(ctx context.Context, checks []stores.Check) (settled bool, err error) {
	if slices.ContainsFunc(checks, func(c stores.Check) bool { return c.Kind == stores.RangeUnchanged || mayBeLogEnd(&c) }) {
		onEveryShard := bson.D{{Key: layout.FieldID, Value: bson.D{{Key: "$lt", Value: "!"}}}}
		return false, r.find(ctx, onEveryShard, func(layout.Document) error { return nil })
	}
	// A revision never comes back, so those that are still there were all there when the commit began.
	revisionsOnly := !slices.ContainsFunc(checks, func(c stores.Check) bool { return c.Kind != stores.Unchanged })
	if revisionsOnly {
		// The caller may have read a commit on one shard that a majority of another does not show yet.
		r.source = r.applied
		return true, r.evaluate(ctx, checks)
	}
	return len(checks) == 1, r.evaluate(ctx, checks)
}

// evaluate returns a [stores.CheckError] for the first check that fails.
func (r *reading) evaluate(ctx context.Context, checks []stores.Check) error {
	if err := r.readKeys(ctx, checks); err != nil {
		return err
	}
	stamps, err := r.readRanges(ctx, checks)
	if err != nil {
		return err
	}
	for i := range checks {
		c := &checks[i]
		holds := stamps[i] == c.Stamp
		if c.Kind != stores.RangeUnchanged {
			if holds, err = r.keyHolds(ctx, c); err != nil {
				return err
			}
		}
		if !holds {
			return &stores.CheckError{Index: i}
		}
	}
	return nil
}

func (r *reading) keyHolds(ctx context.Context, c *stores.Check) (bool, error) {
	if !layout.Storable(c.Space, c.Key) {
		return c.Kind == stores.Absent, nil
	}
	doc, stored := r.found[layout.ID(c.Space, c.Key)]
	present := stored && !r.now.Passed(doc.Expires)
	stamp := doc.Revision.Stamp()
	if !stored && mayBeLogEnd(c) {
		end, err := r.logs.EndIn(ctx, c.Space)
		if err != nil {
			return false, err
		}
		if present = end != nil; present {
			stamp = changes.Stamp(end)
		}
	}
	if c.Kind == stores.Unchanged {
		return present && stamp == c.Stamp, nil
	}
	return present == (c.Kind == stores.Present), nil
}

func (r *reading) readKeys(ctx context.Context, checks []stores.Check) error {
	var ids []string
	for _, c := range checks {
		if c.Kind != stores.RangeUnchanged && layout.Storable(c.Space, c.Key) {
			ids = append(ids, layout.ID(c.Space, c.Key))
		}
	}
	r.found = make(map[string]layout.Document, len(ids))
	for part := range slices.Chunk(ids, maxReadKeys) {
		filter := bson.D{{Key: layout.FieldID, Value: bson.D{{Key: "$in", Value: part}}}}
		err := r.find(ctx, filter, func(doc layout.Document) error {
			r.found[string(doc.ID)] = layout.Document{Revision: doc.Revision, Expires: doc.Expires}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readRanges returns the stamp of each range, by the index of its check.
func (r *reading) readRanges(ctx context.Context, checks []stores.Check) (map[int]stores.Stamp, error) {
	type interval struct {
		check     int
		low, high string
	}
	var intervals []interval
	for i, c := range checks {
		if c.Kind != stores.RangeUnchanged || !stores.ValidSpace(c.Space) {
			continue
		}
		if low, high := layout.Bounds(c.Space, c.Key, c.End); low < high {
			intervals = append(intervals, interval{i, low, high})
		}
	}
	stamps := map[int]stores.Stamp{}
	for part := range slices.Chunk(intervals, maxReadRanges) {
		conditions := make([]bson.D, len(part))
		for i, v := range part {
			conditions[i] = bson.D{{Key: layout.FieldID, Value: bson.D{{Key: "$gte", Value: v.low}, {Key: "$lt", Value: v.high}}}}
		}
		err := r.find(ctx, bson.D{{Key: "$or", Value: conditions}}, func(doc layout.Document) error {
			_, key, err := layout.SplitID(nil, doc.ID)
			if err != nil || r.now.Passed(doc.Expires) {
				return err
			}
			for _, v := range part {
				if v.low <= string(doc.ID) && string(doc.ID) < v.high {
					stamp := stamps[v.check]
					layout.Include(&stamp, key, doc.Revision)
					stamps[v.check] = stamp
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return stamps, nil
}

func (r *reading) find(ctx context.Context, filter bson.D, visit func(layout.Document) error) error {
	const batchSize = 100_000
	cursor, err := r.source.Find(ctx, filter, options.Find().SetProjection(withoutValue).SetHint(idIndex).SetBatchSize(batchSize))
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		doc, err := layout.Parse(cursor.Current)
		if err != nil {
			return err
		}
		if err := visit(doc); err != nil {
			return err
		}
	}
	return cursor.Err()
}
