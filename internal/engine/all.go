package engine

import (
	"context"
	"iter"

	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
)

// All yields the results, and holds nothing of the store while it does.
func (q Query) All(ctx context.Context) iter.Seq2[mem.Pointer, error] {
	q.AnyOrder = !q.Limited && q.Offset == 0
	return func(yield func(mem.Pointer, error) bool) {
		s, err := q.start(ctx, query.StreamChunk)
		if err == nil {
			l := loop{query: &q, search: s, yield: yield, movable: s.Plan.Movable()}
			l.tx, _ = s.reader.(*txn.Tx)
			s.Track = l.tx != nil || l.movable
			err = l.run(ctx)
			s.release()
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// loop is a run of All, whose body may write the records that it goes over.
type loop struct {
	query  *Query
	search *search
	tx     *txn.Tx // nil outside a transaction
	yield  func(mem.Pointer, error) bool

	// movable says that a write can move a record ahead of the scan. Then met has
	// the keys that must not come again: in a transaction all, and otherwise
	// those that were in hand during a write, so that a loop which only reads
	// needs no memory for them.
	movable bool
	met     map[string]bool
	// moves, outside a transaction, knows the records that were written later.
	moves *moveTracker
}

func (l *loop) run(ctx context.Context) error {
	if l.movable && l.tx == nil {
		loops := &l.query.Binding.db.loops
		l.moves = loops.start(l.search.fit.Name)
		defer loops.stop(l.moves)
	}
	for s := l.search; !s.Done(); {
		if _, err := l.query.Binding.db.scope(ctx); err != nil {
			return err
		}
		rows, err := s.Next(ctx, s.fit.through(s.reader))
		if rows, err = l.query.finish(ctx, s, rows, err); err != nil {
			return err
		}
		if l.moves != nil {
			l.dropRepeated(rows)
		}
		if more, err := l.chunk(ctx, rows); !more {
			return err
		}
	}
	return nil
}

// dropRepeated sets to nil the rows of a new chunk that were in an earlier one.
func (l *loop) dropRepeated(rows []mem.Pointer) {
	s := l.search
	keys := make([][]byte, len(rows))
	for i := range rows {
		keys[i] = s.Plan.KeyAt(s.Positions()[i])
	}
	for i, repeated := range l.moves.advance(keys, s.Progress()) {
		if repeated {
			rows[i] = nil
		}
	}
}

func (l *loop) chunk(ctx context.Context, rows []mem.Pointer) (more bool, err error) {
	s := l.search
	readAt := 0
	if l.tx != nil {
		readAt = l.tx.Changes()
	}
	for i, row := range rows {
		var key []byte
		if s.Track {
			key = s.Plan.KeyAt(s.Positions()[i])
		}
		err = ctx.Err()
		if err == nil && l.tx != nil && l.tx.ChangedSince(s.fit.Name, key, readAt) {
			row, err = l.readAgain(ctx, key)
		}
		if err != nil {
			return false, err
		}
		if row == nil || l.met[string(key)] {
			continue
		}
		puts := l.puts()
		if !l.yield(row, nil) {
			return false, nil
		}
		if l.movable && (l.tx != nil || l.puts() != puts) {
			if l.met == nil {
				l.met = map[string]bool{}
			}
			l.met[string(key)] = true
		}
	}
	return true, nil
}

func (l *loop) puts() uint64 { return l.query.Binding.table.layout.Load().puts.Load() }

// readAgain returns a record that the transaction has written since its chunk
// was read, or nil if it is no longer a result.
func (l *loop) readAgain(ctx context.Context, key []byte) (mem.Pointer, error) {
	f := l.search.fit
	plan, err := f.queries.Among(query.Tuples{key}, l.query.Conds)
	if err != nil {
		return nil, err
	}
	s := l.query.search(f, plan, l.tx, 1)
	rows, err := s.List(ctx, f.through(l.tx))
	rows, err = l.query.finish(ctx, s, rows, err)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], nil
}
