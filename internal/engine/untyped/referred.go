package untyped

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/stores"
)

// LoadReferred is Load for only the documents that the store lacks, though a record refers
// to them. [Entity.Undo] leaves such references where others have made them meanwhile.
func (l *Loader) LoadReferred(ctx context.Context, documents []Incoming) error {
	if err := l.assignKeys(documents); err != nil {
		return err
	}
	missing, err := l.entity.absentKeys(ctx, documents)
	if err != nil || len(missing) == 0 {
		return err
	}
	var referred map[string]bool
	err = l.entity.db.Run(ctx, func(tx *core.Tx) error {
		s, err := tx.Use(ctx, l.entity.handle)
		if err != nil {
			return err
		}
		referred, err = tx.Referred(ctx, s, missing)
		return err
	})
	if err != nil || len(referred) == 0 {
		return err
	}
	return l.Load(ctx, slices.DeleteFunc(documents, func(d Incoming) bool { return !referred[string(d.Key)] }))
}

func (e *Entity) absentKeys(ctx context.Context, documents []Incoming) ([][]byte, error) {
	keys := make([][]byte, len(documents))
	for i, d := range documents {
		keys[i] = d.Key
	}
	err := e.db.Store.Get(ctx, e.storeKeys(keys), func(i int, _ stores.Entry) error {
		keys[i] = nil
		return nil
	})
	return slices.DeleteFunc(keys, func(key []byte) bool { return key == nil }), err
}
