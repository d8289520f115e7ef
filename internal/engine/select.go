package engine

import (
	"context"
	"reflect"

	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/report"
	"github.com/kvmap/kvmap/internal/txn"
)

// Select fills a struct of some type from each result, or from each group of them. It
// calls next for the address of each struct, which must be zero.
func (q Query) Select(ctx context.Context, resultType reflect.Type, next func() mem.Pointer) error {
	err := q.fillResults(ctx, resultType, next)
	if q.Collection.db.Keys() != nil { // a column may come from an encrypted entity through a join
		return errs.Redact(err)
	}
	return err
}

func (q Query) fillResults(ctx context.Context, resultType reflect.Type, next func() mem.Pointer) error {
	var s search
	if err := s.reader.start(ctx, q.Collection, nil); err != nil {
		return err
	}
	from := related.Typed(ctx, q.Collection.Binding, &s.reader.Reader)
	result, err := newResult(resultType, from)
	if err != nil {
		return errs.InRecord(q.Collection.Name(), nil, err)
	}
	r, err := from.Report(result.columns, s.reader.Source())
	if err != nil {
		return err
	}
	visit := func(values [][]byte) error { return result.fill(next(), values) }
	q.Spec = r.Spec(q.Spec)
	if len(q.Filters) > 0 {
		err := r.RunOn(ctx, func(add func([][]byte) error) error { return q.eachDocuments(ctx, add) }, visit)
		return errs.InRecord(q.Collection.Name(), nil, err)
	}
	parallel := s.mayScanInParallel(q.Collection.db)
	return s.reader.Read(ctx, func(source txn.Reader) error {
		options := report.Source{Reader: source, Parallel: parallel, Fresh: !q.Collection.db.Capabilities.Owned}
		return from.RunReport(ctx, r, q.Spec, options, s.reader.Source(), visit)
	})
}

// eachDocuments visits the results of a query whose filters need structs, a chunk at a time.
func (q *Query) eachDocuments(ctx context.Context, visit func(documents [][]byte) error) error {
	s, err := q.start(ctx, query.StreamChunk)
	if err != nil {
		return err
	}
	defer s.release()
	for !s.cursor.Done() {
		structs, err := s.next(ctx)
		if err != nil {
			return err
		}
		documents := make([][]byte, len(structs))
		for i, p := range structs {
			documents[i], err = s.reader.Schema.DocumentOf(p)
			if err != nil {
				return err
			}
		}
		if err := visit(documents); err != nil {
			return err
		}
	}
	return nil
}
