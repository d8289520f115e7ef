package refs

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
)

// Referred returns those of an entity's keys that some record holds in an enforced reference.
func (e Enforcer) Referred(ctx context.Context, s *entity.Schema, keys [][]byte) (map[string]bool, error) {
	sorted := slices.SortedFunc(slices.Values(keys), bytes.Compare)
	all, err := e.appendOrphans(ctx, nil, Origin{Schema: s}, slices.CompactFunc(sorted, bytes.Equal))
	if err != nil {
		return nil, err
	}
	referred := map[string]bool{}
	for _, o := range all {
		holders, err := o.keys(ctx, 0)
		if err != nil {
			return nil, err
		}
		for _, key := range holders {
			holder, err := o.Host.Record(ctx, o.schema, key)
			if err != nil {
				return nil, err
			}
			err = o.ref.Targets(holder.Document, func(target []byte) error {
				if o.isDeleted(target) {
					referred[string(target)] = true
				}
				return nil
			})
			if err != nil {
				return nil, o.schema.Fail(key, err)
			}
		}
	}
	return referred, nil
}
