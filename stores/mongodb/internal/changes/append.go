package changes

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/serverlog"
	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// document holds one commit's entries for one log.
type document struct {
	ID    string         `bson:"_id"`
	Log   string         `bson:"l"`
	Floor bson.Timestamp `bson:"t"`
	// Removal is for the TTL index: when the last entry expires. It is absent if one never does.
	Removal bson.DateTime `bson:"e,omitempty"`
	Entries []entry       `bson:"a"`
}

type entry struct {
	Value   []byte `bson:"v"`
	Expires int64  `bson:"x,omitempty"`
}

const (
	// maxDocument leaves room within MongoDB's 16 MiB, and entryOverhead is the most that BSON adds to an entry.
	maxDocument   = 16<<20 - 16<<10
	entryOverhead = 32
)

func documentID(log string, c commit) string { return log + " " + strconv.FormatUint(uint64(c.id), 16) }

func newDocument(c commit, appends []stores.Append) (document, error) {
	log := appends[0].Log
	d := document{ID: documentID(log, c), Log: log, Floor: c.floor, Entries: make([]entry, len(appends))}
	size := 0
	expires := true
	for i, a := range appends {
		d.Entries[i] = entry{Value: a.Value, Expires: a.Expires}
		d.Removal = max(d.Removal, bson.DateTime(a.Expires), 1)
		expires = expires && a.Expires != 0
		size += len(a.Value) + entryOverhead
	}
	if !expires {
		d.Removal = 0
	}
	if size > maxDocument {
		return document{}, stores.Errorf(stores.ErrTooLarge,
			"log %s: the commit's entries have %d bytes, and the store's limit is %d", log, size, maxDocument)
	}
	return d, nil
}

// Ops returns the operations of a bulkWrite that make appends: for each log an insert and an upsert.
// They must run in a transaction. No concurrent commit should have
// the same slot, which is not empty. entries and heads are the collections' places in nsInfo.
func (l *Logs) Ops(ctx context.Context, slot string, appends []stores.Append, entries, heads int) ([]bson.D, error) {
	if len(appends) == 0 {
		return nil, nil
	}
	floor, err := l.recentTime(ctx)
	if err != nil {
		return nil, err
	}
	var ops []bson.D
	for _, group := range serverlog.ByLog(appends) {
		c := commit{id: int64(rand.Uint64()), floor: floor}
		d, err := newDocument(c, group)
		if err != nil {
			return nil, err
		}
		update := append(addition(total{}.with(c), floor), bson.E{Key: "$set", Value: field("c", c.encode())})
		ops = append(ops,
			bson.D{{Key: "insert", Value: entries}, {Key: "document", Value: d}},
			bson.D{
				{Key: "update", Value: heads},
				{Key: "filter", Value: field("_id", d.Log+" "+slot)},
				{Key: "updateMods", Value: update},
				{Key: "upsert", Value: true},
			})
	}
	return ops, nil
}

// Appended is told of appends that have committed. It wakes this handle's followers.
func (l *Logs) Appended(appends []stores.Append) {
	if len(appends) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range appends {
		log := appends[i].Log
		if i > 0 && log == appends[i-1].Log {
			continue
		}
		if p := l.pollers[log]; p != nil {
			p.wake()
		}
		l.mergeIfDue(log)
	}
}

// clockLife is how long a cluster time is used as a floor. A follower that resumes reads about
// that much more of the oplog than it needs.
const clockLife = time.Second

type clockReading struct {
	time  bson.Timestamp
	taken time.Time
}

// recentTime returns a cluster time that the client has seen. It sends that with each
// request, so whatever it commits later has a later timestamp.
func (l *Logs) recentTime(ctx context.Context) (bson.Timestamp, error) {
	if last := l.clock.Load(); last != nil && time.Since(last.taken) < clockLife {
		return last.time, nil
	}
	var reply bson.Raw
	err := failure.Retry(ctx, l.ns.Timeout, func() (err error) {
		reply, err = l.ns.Database.RunCommand(layout.WithoutSession(ctx), field("ping", 1)).Raw()
		return err
	})
	if err != nil {
		return bson.Timestamp{}, err
	}
	reading := &clockReading{time: clusterTime(reply), taken: time.Now()}
	l.clock.Store(reading)
	return reading.time, nil
}
