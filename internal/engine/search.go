package engine

import (
	"context"
	"sync"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// search is a query under way. It is pooled, with its plan and its buffers.
type search struct {
	cursor query.Cursor[mem.Pointer]
	opener entity.Opener
	reader reader
	// plan is what the cursor runs, unless it was given another.
	plan query.Plan
	// related is nil unless conditions across relations are tested chunk by chunk.
	related *related.Filter[mem.Pointer]
	// onNewRows is newRows, bound once because binding allocates.
	onNewRows func() query.Rows[mem.Pointer]
}

var searches = sync.Pool{New: func() any {
	s := new(search)
	s.onNewRows = s.newRows
	return s
}}

// release ends the search. Its results stay valid.
func (s *search) release() {
	if !s.cursor.Reset() || s.opener.Reset() >= entity.MaxPooled {
		return
	}
	s.reader = reader{}
	s.plan = query.Plan{}
	s.related = nil
	searches.Put(s)
}

// start plans the query, for a search that reads up to chunk records at a time.
func (q *Query) start(ctx context.Context, chunk int) (*search, error) {
	s := searches.Get().(*search)
	if err := s.reader.start(ctx, q.Collection, q.With); err != nil {
		return nil, err
	}
	// Only a query that its own table refuses may cross relations, so the others pay nothing for them.
	var across *related.Query
	if err := s.reader.Schema.Queries.PlanInto(&s.plan, q.Spec); err != nil {
		if across, err = q.planAcross(ctx, s); err != nil {
			return nil, err
		}
	}
	related.NotePlan(q.Collection.db.Observers.Current(ctx), &s.plan, across)
	q.prepare(s, &s.plan, chunk)
	if s.mayScanInParallel(q.Collection.db) {
		s.cursor.NewRows = s.onNewRows
	}
	s.related = related.Attach(across, &s.cursor, s.reader.related)
	return s, nil
}

// mayScanInParallel is false in a transaction, which notes what each scan covers, and
// where decoding runs the application's code, which may not be safe for concurrent use.
func (s *search) mayScanInParallel(db *core.DB) bool {
	return !s.reader.Schema.RunsUserCode && !s.reader.InTransaction() && stores.ScansInParallel(db.Driver)
}

// newRows returns rows like those of the cursor, for another goroutine.
func (s *search) newRows() query.Rows[mem.Pointer] {
	opener := &entity.Opener{Schema: s.reader.Schema}
	if _, undecoded := s.cursor.Rows.(*undecodedRows); undecoded {
		return (*undecodedRows)(opener)
	}
	return opener
}

// among returns a search for those of some records that are results of the query.
func (q *Query) among(ctx context.Context, r reader, keys query.Tuples) (*search, error) {
	s := &search{reader: r}
	var across *related.Query
	plan, err := r.Schema.Queries.PlanForKeys(keys, q.Conds)
	if err != nil {
		if across, err = q.bindAcross(ctx, &s.reader); err != nil {
			return nil, err
		}
		plan, err = r.Schema.Queries.PlanForKeys(keys, across.Conds())
	}
	if err != nil {
		return nil, err
	}
	q.prepare(s, plan, query.BulkChunk)
	s.related = related.Attach(across, &s.cursor, r.related)
	return s, nil
}

func (q *Query) prepare(s *search, plan *query.Plan, chunk int) {
	s.reader.filters = q.Filters
	s.opener.Schema = s.reader.Schema
	s.cursor.Plan = plan
	s.cursor.Rows = &s.opener
	s.cursor.Chunk = chunk
	// Another process may have changed a cached record, which would then fail the test
	// that its index entry has passed, and be found under neither value.
	s.cursor.Fresh = !q.Collection.db.Capabilities.Owned && plan.UsesIndex()
	if len(q.Filters) > 0 {
		s.cursor.Filter = s.reader.keep
	}
}

// skipStructs makes the results nil, unless a filter needs them.
func (s *search) skipStructs() {
	if s.cursor.Filter == nil {
		s.cursor.Rows = (*undecodedRows)(&s.opener)
	} else if len(s.reader.filters) == 0 {
		s.related.Rows = (*undecodedRows)(&s.opener)
	}
}

// undecodedRows is a query.Rows that makes no structs.
type undecodedRows entity.Opener

func (u *undecodedRows) Expect(int)                   {}
func (u *undecodedRows) Open(key, value []byte) error { return (*entity.Opener)(u).Open(key, value) }
func (u *undecodedRows) Doc() ([]byte, error)         { return (*entity.Opener)(u).Doc() }
func (u *undecodedRows) Make() (mem.Pointer, error)   { return nil, nil }

// next returns the next chunk of results, which may be empty.
func (s *search) next(ctx context.Context) (results []mem.Pointer, _ error) {
	s.cursor.SpillRows = &s.opener
	err := s.reader.read(ctx, &results, func(source txn.Reader) (err error) {
		results, err = s.cursor.Next(ctx, source)
		s.noteReplay()
		return err
	})
	return results, err
}

// noteReplay has the reader attach relations to structs that a sort has made anew, since
// the filters have attached them only to the first copies.
func (s *search) noteReplay() {
	if s.cursor.Replaying() {
		s.reader.filters = nil
	}
}

// rest returns all the results that are left.
func (s *search) rest(ctx context.Context) (results []mem.Pointer, _ error) {
	if s.cursor.Plan.Spec.Offset > query.StreamChunk { // a sort holds those that it skips too
		s.cursor.SpillRows = &s.opener
	}
	err := s.reader.read(ctx, &results, func(source txn.Reader) (err error) {
		results, err = s.cursor.List(ctx, source)
		s.noteReplay()
		return err
	})
	return results, err
}

// nextKeys is next for a search that wants only the keys.
func (s *search) nextKeys(ctx context.Context) (query.Tuples, error) {
	s.cursor.TrackPositions = true
	s.cursor.PositionsOnly = true
	s.skipStructs()
	err := s.reader.Read(ctx, func(source txn.Reader) error {
		_, err := s.cursor.Next(ctx, source)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.keys(), nil
}

// keys returns those of the last chunk, if the cursor tracks them. They are valid until release.
func (s *search) keys() query.Tuples {
	positions := s.cursor.Positions()
	keys := make(query.Tuples, len(positions))
	for i, position := range positions {
		keys[i] = s.cursor.Plan.KeyAt(position)
	}
	return keys
}
