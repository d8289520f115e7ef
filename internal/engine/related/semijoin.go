package related

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
)

// relatedChunk is how many related records are held at once.
const relatedChunk = 4 * query.StreamChunk

// valueSet gathers distinct values.
type valueSet struct {
	seen   map[string]bool
	values query.Tuples
}

func (s *valueSet) add(value []byte) error {
	if s.seen[string(value)] {
		return nil
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	s.seen[string(value)] = true
	s.values = append(s.values, bytes.Clone(value))
	return nil
}

// resolve finds the values of all the related records that match.
func (j *semiJoin) resolve(ctx context.Context, source txn.Reader) error {
	plan, err := j.inner.plan()
	if err != nil {
		return err
	}
	j.values, err = j.valuesOf(ctx, source, plan)
	j.resolved = err == nil
	return err
}

// matchAmong returns values that hold for the semi-join: at least those that some documents have.
func (j *semiJoin) matchAmong(ctx context.Context, source txn.Reader, documents [][]byte) (query.Tuples, error) {
	var wanted valueSet
	for _, document := range documents {
		if err := j.hop.Values(document, wanted.add); err != nil {
			return nil, err
		}
	}
	if len(wanted.values) == 0 {
		return nil, nil
	}
	plan, err := j.inner.plan(j.hop.among(wanted.values))
	if err != nil {
		return nil, err
	}
	if scansAllRecords(&plan.Branches[0]) { // so it does that once, and not for each chunk
		err := j.resolve(ctx, source)
		return j.values, err
	}
	if p := j.newProbe(plan, wanted.values); p != nil {
		return p.run(ctx, source)
	}
	return j.valuesOf(ctx, source, plan)
}

// among returns the condition that a record of To has one of some values.
func (h *Hop) among(values query.Tuples) query.Cond {
	_, field := h.fields()
	return query.Cond{Op: query.In, Field: field, Value: values}
}

func scansAllRecords(b *planner.Branch) bool {
	return b.Index == nil && !b.Lookup && len(b.Spans) == 1 && len(b.Spans[0].Lo) == 0 && b.Spans[0].Hi == nil
}

func (j *semiJoin) valuesOf(ctx context.Context, source txn.Reader, plan *query.Plan) (query.Tuples, error) {
	var found valueSet
	err := j.inner.each(ctx, source, plan, func(document []byte) error { return j.hop.relatedValues(document, found.add) })
	return found.values, err
}

// documentRows is a query.Rows whose results are copies of the documents.
type documentRows struct{ entity.Opener }

func (r *documentRows) Make() ([]byte, error) {
	document, err := r.Doc()
	return bytes.Clone(document), err
}

// inScope drops, in place, the documents that are outside the scope of the entity's handle.
func (e *Entity) inScope(documents [][]byte) ([][]byte, error) {
	kept := documents[:0]
	for _, document := range documents {
		inside, err := e.Handle.Scope().Contains(e.Schema, document)
		if err != nil {
			return nil, err
		}
		if inside {
			kept = append(kept, document)
		}
	}
	return kept, nil
}

// each visits the document of each result of one of the query's plans. The caller may keep it.
func (q *Query) each(ctx context.Context, source txn.Reader, plan *query.Plan, visit func(document []byte) error) error {
	reader, err := q.entity.reader(ctx, source)
	if err != nil {
		return err
	}
	noteFullScan(q.entity.Handle.DB().Observers.Current(ctx), plan)
	cursor := query.Cursor[[]byte]{
		Plan:  plan,
		Rows:  &documentRows{entity.Opener{Schema: reader.Schema}},
		Chunk: relatedChunk,
		Fresh: !q.entity.Handle.DB().Capabilities.Owned && plan.UsesIndex(),
	}
	test := q.newTest(source)
	return reader.Read(ctx, func(records txn.Reader) error {
		for !cursor.Done() {
			documents, err := cursor.Next(ctx, records)
			if err != nil {
				return err
			}
			documents, err = q.entity.inScope(documents)
			if err != nil {
				return err
			}
			if err := test.visitMatches(ctx, documents, visit); err != nil {
				return err
			}
		}
		return nil
	})
}
