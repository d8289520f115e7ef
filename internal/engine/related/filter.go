package related

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/txn"
)

// chunkTest tests chunks of documents against the conditions that a plan was made without.
type chunkTest struct {
	query   *Query
	conds   []query.Cond
	source  txn.Reader
	matcher cond.Matcher
	// predicates are kept once every semi-join is resolved, since they no longer change.
	predicates []cond.Predicate
}

func (q *Query) newTest(source txn.Reader) *chunkTest {
	pending := slices.DeleteFunc(slices.Clone(q.spec.Conds), func(c query.Cond) bool { return !isPending(c) })
	return &chunkTest{query: q, conds: pending, source: source}
}

// bind returns the conditions as they stand for some documents.
func (t *chunkTest) bind(ctx context.Context, documents [][]byte) (_ []cond.Predicate, err error) {
	if t.predicates != nil || len(t.conds) == 0 {
		return t.predicates, nil
	}
	values := map[*semiJoin]query.Tuples{}
	for _, j := range t.query.joins {
		if j.resolved {
			continue
		}
		if values[j], err = j.matchAmong(ctx, t.source, documents); err != nil {
			return nil, err
		}
	}
	predicates, err := t.query.predicates(substitute(t.conds, values))
	if !t.query.hasPending() {
		t.predicates = predicates
	}
	return predicates, err
}

func (t *chunkTest) matches(ctx context.Context, documents [][]byte) ([]bool, error) {
	predicates, err := t.bind(ctx, documents)
	if err != nil {
		return nil, err
	}
	matches := make([]bool, len(documents))
	for i, document := range documents {
		if matches[i], err = t.matcher.MatchesAll(predicates, document); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

func (t *chunkTest) visitMatches(ctx context.Context, documents [][]byte, visit func(document []byte) error) error {
	matches, err := t.matches(ctx, documents)
	if err != nil {
		return err
	}
	for i, document := range documents {
		if !matches[i] {
			continue
		}
		if err := visit(document); err != nil {
			return err
		}
	}
	return nil
}

// Filter stands between a cursor and its Rows, to test the conditions that its plan lacks.
type Filter[R any] struct {
	// Rows make the results. They may be replaced until the cursor starts.
	query.Rows[R]
	cursor *query.Cursor[R]
	test   *chunkTest
	// next is the filter that the cursor had, or nil.
	next func(ctx context.Context, rows []R) ([]bool, error)
	// key is that of the open record, and documents has those of the chunk by key.
	key       []byte
	documents map[string][]byte
}

// Attach makes a cursor, which has its Rows and its own Filter, test the conditions that are not
// in [Query.Conds]. The cursor must go on tracking positions. It returns nil if there are none.
func Attach[R any](q *Query, cursor *query.Cursor[R], source txn.Reader) *Filter[R] {
	if q == nil || !q.hasPending() {
		return nil
	}
	f := &Filter[R]{Rows: cursor.Rows, cursor: cursor, test: q.newTest(source), next: cursor.Filter, documents: map[string][]byte{}}
	cursor.Rows = f
	cursor.Filter = f.keep
	cursor.TrackPositions = true
	cursor.NewRows = nil
	return f
}

// Open is that of query.Rows.
func (f *Filter[R]) Open(key, value []byte) error {
	f.key = key
	return f.Rows.Open(key, value)
}

// Make is that of query.Rows.
func (f *Filter[R]) Make() (row R, _ error) {
	document, err := f.Doc()
	if err != nil {
		return row, err
	}
	f.documents[string(f.key)] = bytes.Clone(document)
	return f.Rows.Make()
}

func (f *Filter[R]) keep(ctx context.Context, rows []R) ([]bool, error) {
	documents := make([][]byte, len(rows))
	for i, position := range f.cursor.Positions() {
		documents[i] = f.documents[string(f.cursor.Plan.KeyAt(position))]
	}
	clear(f.documents)
	keep, err := f.test.matches(ctx, documents)
	if err != nil || f.next == nil {
		return keep, err
	}
	return keep, f.applyNext(ctx, rows, keep)
}

// applyNext shows the next filter only the rows that are kept, and clears the marks of those that it drops.
func (f *Filter[R]) applyNext(ctx context.Context, rows []R, keep []bool) error {
	var kept []R
	for i, row := range rows {
		if keep[i] {
			kept = append(kept, row)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	passed, err := f.next(ctx, kept)
	if err != nil {
		return err
	}
	for i := range keep {
		if keep[i] {
			keep[i] = passed[0]
			passed = passed[1:]
		}
	}
	return nil
}
