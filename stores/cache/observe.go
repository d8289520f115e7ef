package cache

import (
	"context"

	"github.com/kvmap/kvmap/internal/observe"
	"github.com/kvmap/kvmap/stores"
)

// ReportTo implements [stores.Reporter].
func (s *Store) ReportTo(receive func(stores.Activity)) {
	s.observed.Store(true)
	stores.ReportTo(s.store, receive)
}

// Kind names the store behind the cache, for observers.
func (s *Store) Kind() string { return observe.KindOf(s.store) }

func (s *Store) countForCall(ctx context.Context, keys []stores.Key, misses []miss) {
	missed := 0
	for _, m := range misses {
		if m.cacheable {
			missed++
		}
	}
	observe.Under(ctx, s).AddCache(len(keys)-len(misses), missed)
}
