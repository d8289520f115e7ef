package engine

import (
	"context"
	"sync"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
)

// Update changes and writes the results in batches, and returns how many, also with an error.
func (q Query) Update(ctx context.Context, change func(mem.Pointer) error) (int, error) {
	db := q.Collection.db
	outer, err := db.TxOf(ctx)
	if err != nil {
		return 0, err
	}
	if db.CommitsPerRecord(ctx) {
		mu := new(sync.Mutex)
		q.Filters = oneAtATime(mu, q.Filters)
		change = locked(mu, change)
	}
	u := update{query: &q, modification: Modification{With: q.With, Saving: q.Saving, Change: change}}
	w := resultWriter{query: &q, write: u.together, puts: true}
	if outer != nil || len(q.Saving) > 0 {
		w.write = u.inTurn
	}
	return w.run(ctx)
}

// update is a call of Query.Update.
type update struct {
	query        *Query
	modification Modification
}

// together changes those of some records that are still results, in one write.
func (u *update) together(ctx context.Context, tx *core.Tx, keys query.Tuples) (int, error) {
	q := u.query
	r, err := q.Collection.readerIn(ctx, tx, q.With)
	if err != nil {
		return 0, err
	}
	s, err := q.among(ctx, r, keys)
	if err != nil {
		return 0, err
	}
	s.cursor.TrackPositions = true
	structs, err := s.rest(ctx)
	if err != nil || len(structs) == 0 {
		return 0, err
	}
	return len(structs), u.modification.apply(ctx, tx, &r, structs, s.keys())
}

// inTurn writes each record before it reads the next. That is for where the change of one
// may write another: through Saving, or with the ctx of the caller's transaction.
func (u *update) inTurn(ctx context.Context, tx *core.Tx, keys query.Tuples) (updated int, _ error) {
	s, err := tx.Use(ctx, u.query.Collection.Handle)
	if err != nil {
		return 0, err
	}
	if err := tx.Prefetch(ctx, core.StoreKeys(s, keys)); err != nil {
		return 0, err
	}
	for i := range keys {
		n, err := u.together(ctx, tx, keys[i:i+1])
		if err != nil {
			return 0, err
		}
		updated += n
	}
	return updated, nil
}
