package untyped

import (
	"context"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Undeclare undoes [Entity.Declare], unless the entity has records. It reports whether it did.
//
// An entry with no type stays in the catalog. Its generation goes on rising, so a program
// that has met the entity cannot take a later one of that name for it.
func Undeclare(ctx context.Context, db *core.DB, name string) (removed bool, _ error) {
	err := db.EditCatalog(ctx, func(tx *txn.Tx) error {
		var records txn.Reader = tx
		if db.Sharded() { // a transaction there cannot scan
			records = db.Store
		}
		removed = true
		_, err := records.Scan(ctx, []stores.Range{{Space: name, Limit: 1}}, func(int, stores.Entry) (bool, error) {
			removed = false
			return false, nil
		})
		if err != nil || !removed {
			return err
		}
		edit := catalog.NewEdit(tx)
		if err := edit.Replace(ctx, &catalog.Entity{Name: name}, ""); err != nil {
			return err
		}
		return edit.Write()
	})
	if err != nil || !removed {
		return false, err
	}
	return true, db.Run(ctx, func(tx *core.Tx) error {
		tx.Delete(catalog.CounterSpace, catalog.Key(name))
		return nil
	})
}
