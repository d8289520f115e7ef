package engine

import (
	"context"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/stores"
)

// Delete removes the results in batches, and returns how many.
func (q Query) Delete(ctx context.Context) (deleted int, err error) {
	b := q.Binding
	if len(q.Filters) == 0 && (query.Cond{Op: query.And, Value: q.Conds}).Vacuous() {
		return 0, errs.InRecord(b.name, nil, errs.New(errs.ErrInvalid, "Delete needs a condition; to delete every record, add a Filter that returns true"))
	}
	if s, _ := b.db.scope(ctx); s != nil && s.readOnly {
		return 0, errReadOnly
	}
	q.AnyOrder = !q.Limited && q.Offset == 0
	s, err := q.start(ctx, batchRecords)
	if err != nil {
		return 0, err
	}
	defer s.release()
	s.wantPositions()
	for sizes := newBatcher(); err == nil && !s.Done(); {
		_, err = s.Next(ctx, s.fit.through(s.reader))
		if err = b.vouchFor(ctx, s.fit, err); err != nil {
			break
		}
		keys := make(query.Tuples, len(s.Positions()))
		for i, position := range s.Positions() {
			keys[i] = s.Plan.KeyAt(position)
		}
		if b.db.apart(ctx) {
			var n int
			n, err = q.deleteApart(ctx, s.fit, keys)
			deleted += n
			continue
		}
		_, err = commit(sizes, keys, func(batch [][]byte) (int, error) {
			n, err := q.deleteMatching(ctx, batch)
			deleted += n
			return 0, err
		})
	}
	return deleted, errs.InRecord(b.name, nil, err)
}

// wantPositions makes the search decode no more than its filters need.
func (s *search) wantPositions() {
	s.Track = true
	if s.Filter == nil {
		s.Rows = (*unreadRows)(&s.opener)
	}
}

// deleteMatching deletes those of the keys whose records are still results.
func (q Query) deleteMatching(ctx context.Context, keys query.Tuples) (deleted int, err error) {
	remove := func(w *work) error {
		f, err := w.use(q.Binding)
		if err != nil {
			return err
		}
		plan, err := f.queries.Among(keys, q.Conds)
		if err != nil {
			return err
		}
		s := q.search(f, plan, w.joinReader(ctx), query.BulkChunk)
		s.wantPositions()
		if _, err := s.List(ctx, f.through(w.tx)); err != nil {
			return err
		}
		matching := make([]stores.Key, len(s.Positions()))
		for i, key := range s.Positions() {
			matching[i] = stores.Key{Space: f.Name, Bytes: key}
		}
		deleted = len(matching)
		return w.remove(ctx, f, matching)
	}
	db := q.Binding.db
	if s, ended := db.scope(ctx); s == nil && ended == nil {
		err = db.runBatch(ctx, len(keys), remove)
	} else {
		err = db.write(ctx, remove)
	}
	if err != nil {
		return 0, err
	}
	return deleted, nil
}
