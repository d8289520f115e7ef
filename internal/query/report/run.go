package report

import (
	"context"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
)

// Visitor takes one result: a value in msgpack for each column, valid only during the call.
// It is never called during a store's visit.
type Visitor func(values [][]byte) error

// Opener turns stored records into documents, one at a time.
type Opener interface {
	Open(key, value []byte) error
	Doc() ([]byte, error)
}

// Source is the records that a report is about.
type Source struct {
	// Plan is of a spec from [Report.Spec]. Running the report may change it.
	Plan   *query.Plan
	Reader txn.Reader
	// NewOpener returns an opener for one goroutine.
	NewOpener func() Opener
	// Fail places an error in the record with an encoded key.
	Fail func(key []byte, err error) error
	// Prepare, if set, adds to the cursor the conditions that the plan lacks.
	Prepare func(*query.Cursor[[]byte])
	// Fresh keeps a cache from answering for the records that an index leads to.
	Fresh bool
	// Parallel says that several goroutines may use the reader and their openers.
	Parallel bool
}

// Spec returns the query to plan for the report. The order of records matters to groups
// only where it says which of them a limit or an offset leaves.
func (r *Report) Spec(spec query.Spec) query.Spec {
	spec.Counting = r.onlyCounts() || r.grouped && !spec.Limited && spec.Offset == 0
	return spec
}

func (r *Report) onlyCounts() bool { return len(r.groupBy)+len(r.aggregates) == 0 }

// Run visits the results for the records of a source.
func (r *Report) Run(ctx context.Context, source Source, visit Visitor) error {
	run := &run{Report: r, source: source, fields: r.input.fields()}
	first := run.newWorker()
	cursor := &query.Cursor[[]byte]{Plan: source.Plan, Rows: first, Chunk: query.BulkChunk}
	cursor.Fresh = source.Fresh && source.Plan.UsesIndex()
	if source.Prepare != nil {
		source.Prepare(cursor)
	}
	if !r.onlyCounts() && cursor.Filter == nil {
		run.cover = coverBy(source.Plan, run.fields)
	}
	// A join may run the application's codec, and its requests take most of the time anyway.
	if source.Parallel && cursor.Filter == nil && len(r.input.joins) == 0 {
		cursor.NewRows = func() query.Rows[[]byte] { return run.newWorker() }
	}
	switch {
	case r.onlyCounts():
		n, err := cursor.Count(ctx, source.Reader)
		if err != nil {
			return err
		}
		first.groups.byKey[""].count = int64(n)
		return first.groups.each(visit)
	case r.grouped:
		if err := cursor.Drain(ctx, source.Reader, first); err != nil {
			return err
		}
		for _, w := range run.workers[1:] {
			first.groups.merge(w.groups)
		}
		return first.groups.each(visit)
	}
	rows, err := cursor.List(ctx, source.Reader)
	if err != nil {
		return err
	}
	return r.project(ctx, rows, visit)
}

// RunOn is Run for a caller that has the documents. It calls read, which is to pass
// them to add, a batch at a time.
func (r *Report) RunOn(ctx context.Context, read func(add func(documents [][]byte) error) error, visit Visitor) error {
	fields := r.input.fields()
	groups := newGroups(r)
	err := read(func(documents [][]byte) (err error) {
		rows := make([][]byte, len(documents))
		for i, document := range documents {
			rows[i], err = appendRow(nil, fields, document)
			if err != nil {
				return err
			}
		}
		if r.grouped {
			return groups.addRows(ctx, rows)
		}
		return r.project(ctx, rows, visit)
	})
	if err != nil || !r.grouped {
		return err
	}
	return groups.each(visit)
}

// project visits the result for each row.
func (r *Report) project(ctx context.Context, rows [][]byte, visit Visitor) (err error) {
	cells := make([][]byte, r.input.width())
	results := make([][]byte, len(r.columns))
	for batch := range slices.Chunk(rows, query.BulkChunk) {
		if err := r.input.resolve(ctx, batch); err != nil {
			return err
		}
		for _, row := range batch {
			cutCells(cells, row)
			for i := range r.columns {
				c := &r.columns[i]
				results[i], err = c.valueResult(cells[c.cell])
				if err != nil {
					return ColumnError(c.Name, err)
				}
			}
			if err := visit(results); err != nil {
				return err
			}
		}
	}
	return nil
}

// addRows resolves rows, and counts them in their groups.
func (gs *groups) addRows(ctx context.Context, rows [][]byte) error {
	for batch := range slices.Chunk(rows, query.BulkChunk) {
		if err := gs.report.input.resolve(ctx, batch); err != nil {
			return err
		}
		for _, row := range batch {
			if err := gs.add(row); err != nil {
				return err
			}
		}
	}
	return nil
}

// run is what the goroutines of one call of Run share.
type run struct {
	*Report
	source Source
	fields []*doc.Path
	// cover is nil unless the plan reads an index in place of the records.
	cover *cover

	mu      sync.Mutex
	workers []*worker
}

// worker is a query.Consumer that makes rows of records, for one goroutine.
type worker struct {
	run    *run
	opener Opener
	groups *groups
	// key is that of the open record. document is set if its index entry stands for it.
	key, document []byte
	tuples        [][]byte

	// buffer has the rows of the chunk being read, if none outlasts its chunk. Otherwise it
	// has only the last one, and they are kept in slab.
	buffer []byte
	slab   mem.Slab
}

func (r *run) newWorker() *worker {
	w := &worker{run: r, opener: r.source.NewOpener(), groups: newGroups(r.Report)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers = append(r.workers, w)
	return w
}

func (w *worker) Expect(int) {}

func (w *worker) Open(key, value []byte) error {
	w.key = key
	return w.opener.Open(key, value)
}

func (w *worker) OpenEntry(key, entryKey []byte) (err error) {
	w.key = key
	w.tuples = w.run.cover.cut(w.tuples[:0], key, entryKey)
	w.document, err = w.run.cover.appendDocument(w.document[:0], w.tuples)
	if err != nil {
		return w.run.source.Fail(key, err)
	}
	return nil
}

func (w *worker) Doc() ([]byte, error) {
	if w.run.cover != nil {
		return w.document, nil
	}
	return w.opener.Doc()
}

func (w *worker) Make() ([]byte, error) {
	if len(w.run.fields) == 0 {
		return nil, nil
	}
	document, err := w.Doc()
	if err != nil {
		return nil, err
	}
	start := len(w.buffer)
	w.buffer, err = appendRow(w.buffer, w.run.fields, document)
	if err != nil {
		return nil, w.run.source.Fail(w.key, err)
	}
	row := w.buffer[start:]
	if w.run.source.Plan.Spec.Counting {
		return row, nil
	}
	w.buffer = w.buffer[:0]
	return w.slab.Clone(row), nil
}

func (w *worker) Consume(ctx context.Context, rows [][]byte) error {
	err := w.groups.addRows(ctx, rows)
	w.buffer = w.buffer[:0]
	return err
}
