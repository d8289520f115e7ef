package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// A reader trusts what it read only if its catalog entry is recent, and whoever
// takes data away first changes the entry and then outlasts that trust.
//
// On a shared store an entry is recent for a lease, and reads renew it by asking
// for its marker beside what they want. On a store that one process owns, it is
// recent until the next upheaval in the process. A sharded store has no markers, so
// there the first call after a lease reads the entry itself.
const (
	entryLease   = time.Second
	entryRenewal = entryLease / 4
)

var upheavals atomic.Uint64

// sighting is a moment before a request that found an entry current.
type sighting struct {
	at        time.Time
	upheavals uint64
}

func sight() *sighting { return &sighting{time.Now(), upheavals.Load()} }

// age goes by the time of day too, since the monotonic clock stops while a
// machine sleeps.
func (s *sighting) age() time.Duration {
	now := time.Now()
	return max(now.Sub(s.at), now.Round(0).Sub(s.at))
}

func (db *DB) trusts(s *sighting) bool {
	switch {
	case s == nil:
		return false
	case db.caps.Owned || db.sharded():
		return s.upheavals == upheavals.Load()
	}
	return s.age() < entryLease
}

// outlastReaders returns once no reader trusts an entry from before the call.
func (db *DB) outlastReaders(ctx context.Context) error {
	upheavals.Add(1)
	if db.caps.Owned {
		return nil
	}
	select {
	case <-time.After(entryLease + entryLease/10): // clocks run at different rates
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// refresh reads the entity's catalog entry again, if that was closed or is not recent.
func (b *Binding) refresh(ctx context.Context, closed bool) error {
	seen := b.table.seen.Load()
	if !closed && b.db.trusts(seen) && !b.movedOn(ctx, seen) {
		return nil
	}
	_, err := b.db.load(ctx, b.name)
	return errs.InRecord(b.name, nil, err)
}

// movedOn asks a shared sharded store, once a lease, whether it has a later entry.
// The entry is on one shard, whose failure must not stop the calls to the others. So
// if there is no answer in time, or no entry, the known one gets another lease.
func (b *Binding) movedOn(ctx context.Context, seen *sighting) bool {
	if b.db.caps.Owned || !b.db.sharded() || seen.age() < entryLease {
		return false
	}
	bounded, cancel := context.WithTimeout(ctx, entryLease/2)
	defer cancel()
	sent := time.Now()
	entries, err := catalog.Load(bounded, b.db.store, b.name)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return false
	case errors.Is(err, errs.ErrSchema):
		return true
	case err != nil:
		sent = time.Now()
	case entries[0].Generation > b.table.layout.Load().Generation:
		return true
	}
	b.table.seen.CompareAndSwap(seen, &sighting{sent, seen.upheavals})
	return false
}

// vouchFor takes the error of a read that was just made by f. It returns that, or
// ErrSchema if the read, or its failure to decode, cannot be trusted.
func (b *Binding) vouchFor(ctx context.Context, f *fit, err error) error {
	if err != nil && !errors.Is(err, errs.ErrSchema) && !errors.Is(err, errs.ErrCorrupt) {
		return err
	}
	if stale := b.vouch(ctx, f); stale != nil {
		return stale
	}
	return err
}

// vouch returns ErrSchema unless what was just read by f can be trusted.
func (b *Binding) vouch(ctx context.Context, f *fit) error {
	if err := b.refresh(ctx, f.State != "" && f.Readable() != nil); err != nil {
		return err
	}
	l := b.table.layout.Load()
	switch {
	case l == f.layout && l.State == "":
		return nil
	case l.Readable() != nil:
		return l.Readable()
	case l.Epoch == f.Epoch && f.Readable() == nil:
		return nil
	}
	if _, err := b.current(); err != nil {
		return err
	}
	return errs.InRecord(b.name, nil, errs.New(errs.ErrSchema, "a migration or a copy has changed it since this read was planned: read again"))
}

// renewing is a shared store whose reads also renew the entries that are due.
type renewing struct {
	stores.Store
	db *DB
}

// renewal is the tables whose markers ride on one request.
type renewal struct {
	db      *DB
	last    string
	tables  []*table
	markers [][]byte
	found   []*table
	sent    *sighting
}

func (r *renewal) consider(space string) {
	if space == r.last {
		return
	}
	r.last = space
	name, _, _ := strings.Cut(space, "$")
	r.db.mu.Lock()
	t := r.db.tables[name]
	r.db.mu.Unlock()
	if t == nil || slices.Contains(r.tables, t) {
		return
	}
	if seen := t.seen.Load(); seen == nil || seen.age() >= entryRenewal {
		r.tables, r.markers, r.sent = append(r.tables, t), append(r.markers, t.layout.Load().marker), sight()
	}
}

func (r *renewal) finish() {
	for _, t := range r.found {
		t.seen.Store(r.sent)
	}
}

func (s renewing) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	due := renewal{db: s.db}
	for i := range keys {
		due.consider(keys[i].Space)
	}
	if due.tables == nil {
		return s.Store.Get(ctx, keys, visit)
	}
	r := due
	n := len(keys)
	all := slices.Clip(keys)
	for _, marker := range r.markers {
		all = append(all, stores.Key{Space: catalog.MarkerSpace, Bytes: marker, Fresh: true})
	}
	defer r.finish()
	return s.Store.Get(ctx, all, func(i int, e stores.Entry) error {
		if i < n {
			return visit(i, e)
		}
		r.found = append(r.found, r.tables[i-n])
		return nil
	})
}

func (s renewing) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	due := renewal{db: s.db}
	for i := range ranges {
		due.consider(ranges[i].Space)
	}
	if due.tables == nil {
		return s.Store.Scan(ctx, ranges, visit)
	}
	r := due
	n := len(ranges)
	all := slices.Clip(ranges)
	for _, marker := range r.markers {
		all = append(all, stores.Range{Space: catalog.MarkerSpace, Start: marker, End: append(slices.Clip(marker), 0)})
	}
	defer r.finish()
	scanned, err := s.Store.Scan(ctx, all, func(i int, e stores.Entry) (bool, error) {
		if i < n {
			return visit(i, e)
		}
		r.found = append(r.found, r.tables[i-n])
		return true, nil
	})
	return scanned[:min(n, len(scanned))], err
}
