package schemas

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
)

// Readers cache the schema. A migration or a copy first changes the catalog entry,
// then waits until no reader can be using the old one, and only then deletes data.
//
//   - On a shared store the cached entry is good for one second, its lease. Reads
//     renew that by asking for the entry's marker along with what they want.
//   - An unordered store has no markers, so the first call after a lease reads the entry.
//   - On a store that one process owns there is no lease. The entry is good until a
//     migration or a copy in this process raises migrationCount.
const (
	schemaLease = time.Second
	// renewAfter is the age from which a read renews a lease.
	renewAfter = schemaLease / 4
)

// migrationCount counts the calls of WaitForReaders. It is for the whole process, since several DBs can share one open store.
var migrationCount atomic.Uint64

// MigrationCount rises before a migration or a copy in this process deletes what readers may rely on.
func MigrationCount() uint64 { return migrationCount.Load() }

// schemaCheck is the moment before a request that found a catalog entry current.
type schemaCheck struct {
	at         time.Time
	migrations uint64
}

func newSchemaCheck() *schemaCheck {
	return &schemaCheck{at: time.Now(), migrations: migrationCount.Load()}
}

// age goes by the time of day too, since the monotonic clock stops while a machine sleeps.
func (c *schemaCheck) age() time.Duration {
	now := time.Now()
	return max(now.Sub(c.at), now.Round(0).Sub(c.at))
}

// WaitForReaders returns once no reader relies on a catalog entry from before the call.
func (c *Cache) WaitForReaders(ctx context.Context) error {
	migrationCount.Add(1)
	if c.config.Capabilities.Owned {
		return nil
	}
	return txn.Sleep(ctx, schemaLease+schemaLease/10) // clocks run at different rates
}

// Refresh reads the entity's catalog entry again, if forced or if it may have changed.
func (h *Handle) Refresh(ctx context.Context, force bool) error {
	if !force && h.cacheIsGood(ctx) {
		return nil
	}
	return errs.InRecord(h.name, nil, h.cache.Load(ctx, h.name))
}

func (h *Handle) cacheIsGood(ctx context.Context) bool {
	checked := h.table.checked.Load()
	switch {
	case checked == nil:
		return false
	case h.cache.config.Capabilities.Owned:
		return checked.migrations == migrationCount.Load()
	case !h.cache.config.Sharded:
		return checked.age() < schemaLease
	case checked.migrations != migrationCount.Load():
		return false
	}
	return checked.age() < schemaLease || h.renewOnShard(ctx, checked)
}

// renewOnShard asks an unordered store for the catalog entry, and returns false if that
// has changed. The entry is on one shard, whose failure must not stop the calls to the
// others. So if there is no answer in time, or no entry, the cached one gets a new lease.
func (h *Handle) renewOnShard(ctx context.Context, checked *schemaCheck) bool {
	bounded, cancel := context.WithTimeout(ctx, schemaLease/2)
	defer cancel()
	renewedAt := time.Now()
	entries, err := catalog.Load(bounded, h.cache.config.Store, h.name)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return true
	case errors.Is(err, errs.ErrSchema):
		return false
	case err != nil:
		renewedAt = time.Now()
	case entries[0].Generation > h.Layout().Generation:
		return false
	}
	h.table.checked.CompareAndSwap(checked, &schemaCheck{at: renewedAt, migrations: checked.migrations})
	return true
}
