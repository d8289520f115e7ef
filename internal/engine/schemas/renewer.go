package schemas

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/stores"
)

// RenewingLeases wraps a shared store, so that its reads also renew the leases of the
// entities that they touch. A renewal then costs no round trip.
func (c *Cache) RenewingLeases(store stores.Store) stores.Store {
	return leaseRenewer{Store: store, cache: c}
}

type leaseRenewer struct {
	stores.Store
	cache *Cache
}

// renewal is the leases that one request renews.
type renewal struct {
	cache *Cache
	// lastSpace saves a lookup, since neighbours in a request mostly share their space.
	lastSpace string
	tables    []*table
	// markers has the key that shows each of tables to be current.
	markers [][]byte
	sent    *schemaCheck
}

// add includes the entity that a space belongs to, if its lease is due.
func (r *renewal) add(space string) {
	if space == r.lastSpace {
		return
	}
	r.lastSpace = space
	name, _, _ := strings.Cut(space, "$")
	t := r.cache.table(name)
	if t == nil || slices.Contains(r.tables, t) {
		return
	}
	if checked := t.checked.Load(); checked != nil && checked.age() < renewAfter {
		return
	}
	r.tables = append(r.tables, t)
	r.markers = append(r.markers, t.layout.Load().MarkerKey)
	r.sent = newSchemaCheck()
}

// confirm renews the leases of the tables at some places, whose markers the store has.
// It is called when the request has ended.
func (r *renewal) confirm(found []int) {
	for _, i := range found {
		r.tables[i].checked.Store(r.sent)
	}
}

func (s leaseRenewer) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	due := renewal{cache: s.cache}
	for i := range keys {
		due.add(keys[i].Space)
	}
	if due.tables == nil {
		return s.Store.Get(ctx, keys, visit)
	}
	request := slices.Clip(keys)
	for _, marker := range due.markers {
		request = append(request, stores.Key{Space: catalog.MarkerSpace, Bytes: marker, Fresh: true})
	}
	var found []int
	err := s.Store.Get(ctx, request, func(i int, e stores.Entry) error {
		if i < len(keys) {
			return visit(i, e)
		}
		found = append(found, i-len(keys))
		return nil
	})
	due.confirm(found)
	return err
}

func (s leaseRenewer) Scan(
	ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	due := renewal{cache: s.cache}
	for i := range ranges {
		due.add(ranges[i].Space)
	}
	if due.tables == nil {
		return s.Store.Scan(ctx, ranges, visit)
	}
	request := slices.Clip(ranges)
	for _, marker := range due.markers {
		request = append(request, stores.Range{Space: catalog.MarkerSpace, Start: marker, End: append(slices.Clip(marker), 0)})
	}
	var found []int
	scanned, err := s.Store.Scan(ctx, request, func(i int, e stores.Entry) (bool, error) {
		if i < len(ranges) {
			return visit(i, e)
		}
		found = append(found, i-len(ranges))
		return true, nil
	})
	due.confirm(found)
	return scanned[:min(len(ranges), len(scanned))], err
}

// Snapshot implements [stores.Snapshotter]. Its reads renew no lease, since they show the past.
func (s leaseRenewer) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	return stores.OpenSnapshot(ctx, s.Store)
}

// FollowLog implements [stores.LogFollower].
func (s leaseRenewer) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return stores.FollowLog(ctx, s.Store, start)
}
