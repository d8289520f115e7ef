package adminclient

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

const (
	renewEvery = adminwire.SnapshotIdle / 4
	// maxPause is how long a snapshot is renewed without a read, as when a pager holds the output up.
	maxPause = 10 * time.Minute
	// releaseTimeout is short, since the program releases an idle snapshot by itself.
	releaseTimeout = 2 * time.Second
)

var (
	errReadOnly  = errs.New(errs.ErrInvalid, "a running program's store is changed only by the program")
	errMalformed = errors.New("the program's answer does not fit the request")
)

// Store is a running program's store, to read.
type Store struct {
	client       *Client
	source       adminwire.Source
	capabilities stores.Capabilities
	rangeChecks  rangeChecks
	readAhead    readAhead
	// writes says that the program allows them.
	writes bool

	// wasRead says that there was a read since the last renewal.
	wasRead      atomic.Bool
	stopRenewing context.CancelFunc
}

var (
	_ stores.Snapshotter      = (*Store)(nil)
	_ stores.LogFollower      = (*Store)(nil)
	_ stores.IntegrityChecker = (*Store)(nil)
)

// Open returns the store as it is now, whatever the program writes or migrates later. If the
// store has no snapshots, reads see the program's writes, as those of any other process would.
func (c *Client) Open(ctx context.Context) (*Store, error) {
	return c.open(ctx, adminwire.OpenRequest{Snapshot: true})
}

// OpenLive returns a store whose reads see each commit, for following a log.
func (c *Client) OpenLive(ctx context.Context) (*Store, error) {
	return c.open(ctx, adminwire.OpenRequest{})
}

func (c *Client) open(ctx context.Context, request adminwire.OpenRequest) (*Store, error) {
	opened, err := Do(ctx, c, adminwire.Open, request)
	if err != nil {
		return nil, err
	}
	s := &Store{client: c, source: opened.Source, capabilities: opened.Capabilities, writes: opened.Writes}
	s.capabilities.Owned = s.isSnapshot() // which nobody else changes
	if s.isSnapshot() {
		ctx, s.stopRenewing = context.WithCancel(context.WithoutCancel(ctx))
		go s.renew(ctx)
	}
	return s, nil
}

func (s *Store) isSnapshot() bool { return s.source.Snapshot != "" }

// renew keeps the snapshot while the command is alive and has not stalled.
func (s *Store) renew(ctx context.Context) {
	ticker := time.NewTicker(renewEvery)
	defer ticker.Stop()
	for pause := time.Duration(0); pause < maxPause; pause += renewEvery {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if s.wasRead.Swap(false) {
			pause = 0
		}
		_, _ = Do(ctx, s.client, adminwire.Renew, s.source) // the next read reports a lost snapshot
	}
}

// readSource returns what to name in a read.
func (s *Store) readSource() adminwire.Source {
	s.wasRead.Store(true)
	return s.source
}

// Close releases the snapshot.
func (s *Store) Close() error {
	if !s.isSnapshot() {
		return nil
	}
	s.stopRenewing()
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	_, _ = Do(ctx, s.client, adminwire.Release, s.source) // what was read stands even if this fails
	return nil
}

// Capabilities implements [stores.Store].
func (s *Store) Capabilities() stores.Capabilities { return s.capabilities }

// Get implements [stores.Store].
func (s *Store) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	pending := make([]int, len(keys))
	for i := range pending {
		pending[i] = i
	}
	for len(pending) > 0 {
		n := min(len(pending), adminwire.MaxItems)
		omitted, err := s.getSome(ctx, keys, pending[:n], visit)
		if err != nil {
			return err
		}
		pending = append(pending[n:], omitted...)
	}
	return ctx.Err()
}

// getSome asks for the keys at some places, and returns the places that must be asked for again.
func (s *Store) getSome(ctx context.Context, keys []stores.Key, places []int, visit func(int, stores.Entry) error) ([]int, error) {
	request := adminwire.GetRequest{Source: s.readSource(), Keys: make([]stores.Key, len(places))}
	for i, place := range places {
		request.Keys[i] = keys[place]
	}
	found, err := Do(ctx, s.client, adminwire.Get, request)
	if err != nil {
		return nil, err
	}
	outside := func(i int) bool { return i < 0 || i >= len(places) }
	if slices.ContainsFunc(found.Indexes, outside) || slices.ContainsFunc(found.Omitted, outside) || len(found.Omitted) >= len(places) {
		return nil, errMalformed
	}
	for _, i := range found.Indexes {
		var e stores.Entry
		e, found.Entries, err = found.Entries.Next()
		if err != nil {
			return nil, err
		}
		if request.Keys[i].Stamp && len(found.Stamps) > 0 {
			e.Stamp = found.Stamps[0]
			found.Stamps = found.Stamps[1:]
		}
		if err := visit(places[i], e); err != nil {
			return nil, err
		}
	}
	for n, i := range found.Omitted {
		found.Omitted[n] = places[i]
	}
	return found.Omitted, nil
}

// Count implements [stores.Store].
func (s *Store) Count(ctx context.Context, r stores.Range) (int, error) {
	return Do(ctx, s.client, adminwire.Count, adminwire.CountRequest{Source: s.readSource(), Range: r})
}

// Spaces implements [stores.Store].
func (s *Store) Spaces(ctx context.Context) ([]string, error) {
	return Do(ctx, s.client, adminwire.Spaces, s.readSource())
}

// Commit takes only a batch without writes, from a transaction that has read.
func (s *Store) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes)+len(b.Appends) > 0 {
		return errReadOnly
	}
	if s.isSnapshot() {
		return ctx.Err()
	}
	checks, origins := s.rangeChecks.expand(b.Checks)
	failed, err := Do(ctx, s.client, adminwire.Check, checks)
	switch {
	case err != nil || failed < 0:
		return err
	case failed >= len(origins):
		return errMalformed
	}
	return &stores.CheckError{Index: origins[failed]}
}

// DropSpace refuses.
func (s *Store) DropSpace(context.Context, string) error { return errReadOnly }

// Snapshot implements [stores.Snapshotter].
func (s *Store) Snapshot(context.Context) (stores.Snapshot, error) {
	if !s.isSnapshot() {
		return nil, stores.ErrNoSnapshots
	}
	return sharedSnapshot{s}, nil
}

// sharedSnapshot is the store's own snapshot, which lasts until the store is closed.
type sharedSnapshot struct{ *Store }

func (sharedSnapshot) Close() error { return nil }

// CheckIntegrity implements [stores.IntegrityChecker]. The program checks its pages as they are now.
func (s *Store) CheckIntegrity(ctx context.Context, spaces ...string) error {
	_, err := Do(ctx, s.client, adminwire.Integrity, spaces)
	return err
}

// FollowLog implements [stores.LogFollower].
func (s *Store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return func(yield func(stores.LogEntry, error) bool) {
		err := stream(ctx, s.client, adminwire.Follow, start, func(e stores.LogEntry) bool { return yield(e, nil) })
		if err != nil {
			yield(stores.LogEntry{}, err)
		}
	}
}
