package engine

import (
	"context"
	"iter"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/loops"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
)

// All yields the results, and holds nothing of the store while it does.
func (q Query) All(ctx context.Context) iter.Seq2[mem.Pointer, error] {
	q.AnyOrder = !q.Limited && q.Offset == 0
	return func(yield func(mem.Pointer, error) bool) {
		l := iteration{query: &q, yield: yield}
		if err := l.run(ctx); err != nil {
			yield(nil, err)
		}
	}
}

// iteration is one loop over All, whose body may write the records that it goes over.
type iteration struct {
	query  *Query
	yield  func(mem.Pointer, error) bool
	search *search
	// tx is nil outside a transaction.
	tx *core.Tx
	// readAt is how many changes tx had made when the records of the chunk were read.
	readAt int

	// movable says that a write can move a record ahead of the scan.
	movable bool
	// seen has the keys that must not come again. In a transaction that is all of them.
	// Outside one it is those that the body had when it wrote, so that a loop which only
	// reads needs no memory for them.
	seen map[string]bool
	// moves knows, outside a transaction, the records that were written later than that.
	moves *loops.Loop
}

func (it *iteration) run(ctx context.Context) (err error) {
	db := it.query.Collection.db
	if it.tx, err = db.TxOf(ctx); err != nil {
		return err
	}
	if it.search, err = it.query.start(ctx, query.StreamChunk); err != nil {
		return err
	}
	it.movable = !it.search.reader.InSnapshot() && it.search.plan.MayRepeatAfterWrite()
	it.search.cursor.TrackPositions = it.tx != nil || it.movable || it.search.related != nil
	err = it.yieldAll(ctx)
	it.search.release()
	return err
}

func (it *iteration) yieldAll(ctx context.Context) error {
	defer it.search.cursor.Close() // the body may panic
	db := it.query.Collection.db
	if it.movable && it.tx == nil {
		it.moves = db.Loops.Start(it.search.reader.Schema.Space)
		defer db.Loops.Stop(it.moves)
	}
	for !it.search.cursor.Done() {
		if _, err := db.TxOf(ctx); err != nil { // the body may have closed the DB
			return err
		}
		if it.tx != nil && !it.search.cursor.Replaying() {
			it.readAt = it.tx.Changes()
		}
		results, err := it.search.next(ctx)
		if err != nil {
			return err
		}
		if it.moves != nil {
			it.dropRepeated(results)
		}
		more, err := it.yieldChunk(ctx, results)
		if err != nil || !more {
			return err
		}
	}
	return nil
}

// dropRepeated sets to nil the results of a new chunk that were in an earlier one.
func (it *iteration) dropRepeated(results []mem.Pointer) {
	keys := it.search.keys()[:len(results)]
	for i, repeated := range it.moves.Advance(keys, it.search.cursor.Progress()) {
		if repeated {
			results[i] = nil
		}
	}
}

func (it *iteration) yieldChunk(ctx context.Context, results []mem.Pointer) (more bool, err error) {
	s := it.search
	for i, result := range results {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		var key []byte
		if s.cursor.TrackPositions {
			key = s.plan.KeyAt(s.cursor.Positions()[i])
		}
		if it.tx != nil && it.tx.ChangedSince(s.reader.Schema.Space, key, it.readAt) {
			if result, err = it.readAgain(ctx, key); err != nil {
				return false, err
			}
		}
		if result != nil && !it.seen[string(key)] && !it.yieldOne(key, result) {
			return false, nil
		}
	}
	return true, nil
}

func (it *iteration) yieldOne(key []byte, result mem.Pointer) (more bool) {
	handle := it.query.Collection.Handle
	putsBefore := handle.Puts()
	if !it.yield(result, nil) {
		return false
	}
	if it.movable && (it.tx != nil || handle.Puts() != putsBefore) {
		if it.seen == nil {
			it.seen = map[string]bool{}
		}
		it.seen[string(key)] = true
	}
	return true
}

// readAgain returns a record that the transaction has written since its chunk was read,
// or nil if it is no longer a result.
func (it *iteration) readAgain(ctx context.Context, key []byte) (mem.Pointer, error) {
	s, err := it.query.among(ctx, it.search.reader, query.Tuples{key})
	if err != nil {
		return nil, err
	}
	results, err := s.rest(ctx)
	if err != nil || len(results) == 0 {
		return nil, err
	}
	return results[0], nil
}
