package untyped

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// DecodeAll returns the records of one of kvmap's own entities, each as a T reads its JSON.
// Unlike a Register, it never writes. An entity that is missing or closed to readers has none.
func DecodeAll[T any](ctx context.Context, db *core.DB, name string) ([]T, error) {
	all, err := Load(ctx, db)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(e *Entity) bool { return e.Name == name && e.Readable() == nil })
	if i < 0 {
		return nil, nil
	}
	var records []T
	err = all[i].Each(ctx, func(d Document) error {
		text, err := jsondoc.Append(nil, all[i].Type, d.Value)
		if err != nil {
			return err
		}
		var record T
		if err := json.Unmarshal(text, &record); err != nil {
			return err
		}
		records = append(records, record)
		return nil
	})
	return records, err
}
