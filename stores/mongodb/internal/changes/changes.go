// Package changes keeps the logs of a MongoDB store.
//
// A commit inserts one document with its entries for a log, and updates a head: a document that
// counts the commits of one slot to that log, and holds the XOR of their random IDs. Concurrent
// commits have different slots, so they share no document. The heads of a log, summed in a
// snapshot, are its end.
//
// Commits are in the order of their commit timestamps, which a change stream or a series of snapshots tells. A follower
// reads the end, finds the commits that lead there from its position, and yields their entries only
// if their number and their IDs account for the difference. So a gap of any cause is ErrTooOld.
package changes

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// The collections of a namespace's logs.
var (
	// Entries has a document for each commit to each log. Its grace keeps a shard whose clock is ahead from removing one early.
	Entries = layout.Collection{
		Suffix: "changes", Hashed: true, Expiring: true, Grace: time.Minute,
		Indexes: []bson.D{{{Key: "l", Value: 1}, {Key: "t", Value: 1}}},
	}
	// Heads has the heads, which never expire.
	Heads = layout.Collection{Suffix: "heads", Hashed: true}
)

// Logs is the logs of one namespace.
type Logs struct {
	ns             *layout.Namespace
	entries, heads *mongo.Collection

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

// New makes no request.
func New(ns *layout.Namespace) *Logs {
	l := &Logs{
		ns: ns, entries: ns.Collection(Entries), heads: ns.Collection(Heads),
		pollers: map[string]*poller{}, merged: map[string]time.Time{},
	}
	l.background, l.stop = context.WithCancel(context.Background())
	return l
}

// Close ends the work in the background. The caller ends followers, through their contexts.
func (l *Logs) Close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.merges.Wait()
}

// Names returns the logs that have had an append since they were last dropped, at a cluster time or with the zero time now.
func (l *Logs) Names(ctx context.Context, at bson.Timestamp) ([]string, error) {
	s, err := l.readHeads(ctx, bson.D{}, at)
	var names []string
	for _, h := range s.heads {
		name, _, _ := strings.Cut(h.ID, " ")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Drop removes a log. The heads go last, so [Logs.Names] has a log whose drop was cut short.
func (l *Logs) Drop(ctx context.Context, log string) error {
	// A read at a cluster time waits for commits that have returned, but which a shard has yet to apply.
	if end, err := l.End(ctx, log, bson.Timestamp{}); end == nil {
		return err
	}
	// A delete on several shards can miss a chunk that moves, so it is repeated.
	for left := true; left; {
		err := failure.Retry(ctx, l.ns.Timeout, func() error {
			result, err := l.entries.DeleteMany(ctx, idsOf(log))
			left = err != nil || result.DeletedCount > 0
			return err
		}, failure.QueryPlanKilled)
		if err != nil {
			return err
		}
	}
	return l.transact(ctx, func(ctx context.Context) error {
		_, err := l.heads.DeleteMany(ctx, idsOf(log))
		return err
	})
}
