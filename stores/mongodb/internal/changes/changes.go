// Package changes keeps the logs of a MongoDB store.
//
// A commit inserts one document with its entries for a log, and updates a head: a document that
// counts the commits of one slot to that log, and holds the XOR of their random IDs. Concurrent
// commits have different slots, so they share no document. The heads of a log, summed in a
// snapshot, are its end.
//
// Commits are in the order of their commit timestamps, which only a change stream tells. A follower
// reads the end, finds the commits that lead there from its position, and yields their entries only
// if their number and their IDs account for the difference. So a gap of any cause is ErrTooOld.
package changes

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// Logs is the logs of one namespace.
type Logs struct {
	db             *mongo.Database
	entries, heads *mongo.Collection
	sharded        bool

	// clock is a recent cluster time.
	clock atomic.Pointer[clockReading]
	// ordered says that the server is known to report commit timestamps.
	ordered atomic.Bool

	// background ends at Close, which waits for merges.
	background context.Context
	stop       context.CancelFunc
	merges     sync.WaitGroup

	mu      sync.Mutex
	pollers map[string]*poller
	// merged is when this handle last merged each log's idle heads.
	merged map[string]time.Time
}

// New returns the logs in two collections, which must exist. The one of entries needs [Indexes].
func New(db *mongo.Database, entries, heads string, sharded bool) *Logs {
	l := &Logs{
		db: db, entries: db.Collection(entries), heads: db.Collection(heads), sharded: sharded,
		pollers: map[string]*poller{}, merged: map[string]time.Time{},
	}
	l.background, l.stop = context.WithCancel(context.Background())
	return l
}

// Indexes returns the indexes of the collection of entries, as createIndexes takes them.
func Indexes() []bson.D {
	return []bson.D{
		{{Key: "name", Value: "expiry"}, {Key: "key", Value: field("x", 1)}, {Key: "expireAfterSeconds", Value: 0}},
		{{Key: "name", Value: "oldest"}, {Key: "key", Value: bson.D{{Key: "l", Value: 1}, {Key: "t", Value: 1}}}},
	}
}

// Close ends the work in the background. The caller ends followers, through their contexts.
func (l *Logs) Close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.merges.Wait()
}

// Names returns the logs that have had an append since they were last dropped.
func (l *Logs) Names(ctx context.Context) ([]string, error) {
	now, err := l.now(ctx)
	if err != nil {
		return nil, err
	}
	heads, _, err := find[head](ctx, l.heads, bson.D{}, snapshotAt(now), bson.E{Key: "sort", Value: field("_id", 1)})
	var names []string
	for _, h := range heads {
		name, _, _ := strings.Cut(h.ID, " ")
		if len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	return names, err
}

// Drop removes a log. The heads go last, so [Logs.Names] has a log whose drop was cut short.
func (l *Logs) Drop(ctx context.Context, log string) error {
	// A read at a cluster time waits for commits that have returned, but which a shard has yet to apply.
	if end, err := l.End(ctx, log, bson.Timestamp{}); end == nil {
		return err
	}
	if _, err := l.entries.DeleteMany(ctx, idsOf(log)); err != nil {
		return err
	}
	return l.transact(ctx, func(ctx context.Context) error {
		_, err := l.heads.DeleteMany(ctx, idsOf(log))
		return err
	})
}
