package differential

import (
	"context"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// writeByQuery updates the results of one random query and deletes those of another. The
// conditions are on the orders' own fields, since a write to one could change whether a related one matches.
func (r *round) writeByQuery(ctx context.Context) {
	own := &entity{table: orderEntity.table, fields: orderEntity.fields}

	// Raising the fields moves a record ahead in their indexes, where it must not be met again.
	const raise = "UPDATE orders SET Shop = Shop + 1, Score = Score + 1, Created = Created + 1"
	r.compareWrite(r.g.query(own, r.orders.indexes), raise, func(q mapper.Query[order]) (int, error) {
		return q.Update(ctx, func(o *order) error {
			o.Shop++
			o.Created = o.Created.Add(time.Second)
			if o.Score != nil {
				*o.Score++
			}
			return nil
		})
	})

	q := r.g.query(own, r.orders.indexes)
	q.where = append(q.where, r.g.comparison(own.fields[0])) // Delete is refused without a condition
	q.limit = 1 + r.g.orders/20
	r.compareWrite(q, "DELETE FROM orders", func(q mapper.Query[order]) (int, error) { return q.Delete(ctx) })
}

// compareWrite checks the number of records written. Later queries check the records.
func (r *round) compareWrite(q query, statement string, write func(mapper.Query[order]) (int, error)) {
	want := len(r.oracle.rows(statement + " WHERE ID IN (" + keysSQL(q) + ") RETURNING ID"))
	got, err := write(r.orders.build(q))
	if err != nil || got != want {
		r.t.Fatalf("%s\nquery:   %v\nindexes: %v\nwrote %d records, want %d: %v", statement, q, r.orders.indexes, got, want, err)
	}
}
