package untyped

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// LastPage is the cursor of the page that ends with a query's last result.
const LastPage = "last"

// A cursor is one of these marks, and then a [query.Plan.PageCursor].
const (
	afterMark  = "a"
	beforeMark = "b"
)

// These bound the memory of a page, since a record can have 64 MiB, and a sort holds a
// chunk of candidates beside its best rows.
const (
	maxRowSize = 64 << 10
	pageChunk  = 1024
)

// Page is some consecutive results of a query.
type Page struct {
	Rows []Row
	// Next and Previous are the cursors of the pages beside it, or "" where there is none.
	Next, Previous string
}

// Row is a record of a page.
type Row struct {
	Key []byte
	// Value is nil if the record is large, or cannot be read. [Entity.Lookup] then gives it, or the cause.
	Value []byte
}

// Page returns up to spec.Limit results, which is above 0, from a cursor or for "" from the start.
// It seeks to the cursor where the key or an index gives the order, so no page costs more than
// the first. The page before a cursor is the one after it in the opposite order.
func (e *Entity) Page(ctx context.Context, spec query.Spec, from string) (Page, error) {
	tolerant := len(spec.Conds) == 0 && !slices.ContainsFunc(spec.Order, func(field string) bool {
		return strings.TrimPrefix(field, "-") != e.Key
	})
	if len(spec.Order) == 0 && e.KeyType().Ordered() {
		spec.Order = []string{e.Key} // the usual order, in a form that has an opposite
	}
	backwards := from == LastPage || strings.HasPrefix(from, beforeMark)
	if backwards && len(spec.Order) == 0 {
		return Page{}, errs.InRecord(e.Name, nil, errs.New(errs.ErrUnsupported, "its keys have no order: sort by a field to page backwards"))
	}
	marks := []string{afterMark, beforeMark}
	if backwards {
		spec.Order = opposite(spec.Order)
		slices.Reverse(marks)
	}
	size := spec.Limit
	spec.Limited = true
	spec.Limit = size + 1 // one more shows whether a page follows

	newRows := func() query.Rows[Row] { return &pageRows{Opener: entity.Opener{Schema: e.schema}, tolerant: tolerant} }
	cursor := query.Cursor[Row]{Rows: newRows(), Chunk: pageChunk, TrackPositions: true}
	if err := startInParallel(ctx, e, spec, &cursor, newRows); err != nil {
		return Page{}, err
	}
	plan := cursor.Plan
	fromEdge := from == "" || from == LastPage
	if !fromEdge {
		if err := plan.StartAfter(strings.TrimPrefix(from, marks[0])); err != nil {
			return Page{}, err
		}
	}
	var rows []Row
	err := e.read(ctx, func(source txn.Reader) (err error) {
		rows, err = cursor.List(ctx, source)
		return err
	})
	if err != nil {
		return Page{}, err
	}

	var onward, back string
	if len(rows) > size {
		rows = rows[:size]
		onward = marks[0] + plan.PageCursor(cursor.Positions()[size-1])
	}
	if !fromEdge && len(rows) > 0 && len(spec.Order) > 0 {
		reversed, err := e.schema.Queries.Plan(query.Spec{Order: opposite(spec.Order)})
		if err != nil {
			return Page{}, err
		}
		back = marks[1] + reversed.PageCursor(cursor.Positions()[0])
	}
	if backwards {
		slices.Reverse(rows)
		return Page{Rows: rows, Next: back, Previous: onward}, nil
	}
	return Page{Rows: rows, Next: onward, Previous: back}, nil
}

// opposite returns the reverse of an order. Ties go by key in the direction of the last
// field, so they are reversed too.
func opposite(order []string) []string {
	reversed := make([]string, len(order))
	for i, field := range order {
		name, descending := strings.CutPrefix(field, "-")
		if !descending {
			name = "-" + name
		}
		reversed[i] = name
	}
	return reversed
}

// pageRows is a query.Rows whose results are those of a page.
type pageRows struct {
	entity.Opener
	// tolerant says that the query needs only keys, so a record that cannot be read can have its row.
	tolerant   bool
	unreadable bool
}

func (r *pageRows) Open(key, value []byte) error {
	err := r.Opener.Open(key, value)
	if !r.tolerant {
		return err
	}
	if err == nil {
		_, err = r.Opener.Doc()
	}
	r.unreadable = err != nil
	return nil
}

// Doc gives an unreadable record a document with only its key.
func (r *pageRows) Doc() ([]byte, error) {
	if !r.unreadable {
		return r.Opener.Doc()
	}
	field := r.Schema.KeyField
	key, _, err := doc.FromTuple(nil, field.Type, r.Key)
	if err != nil {
		return nil, r.Schema.FailInKey(r.Key, err)
	}
	return field.Edit(nil, doc.Zero(r.Schema.Type), func([]byte) ([]byte, error) { return key, nil })
}

func (r *pageRows) Make() (Row, error) {
	document, err := r.Doc()
	if err != nil {
		return Row{}, err
	}
	row := Row{Key: bytes.Clone(r.Key)}
	if !r.unreadable && len(document) <= maxRowSize {
		row.Value = bytes.Clone(document)
	}
	return row, nil
}

// Lookup visits those of some keys that have a record, in any order, each with its document or
// with why that cannot be read. The bytes are valid only during the visit, which must not call the store.
func (e *Entity) Lookup(ctx context.Context, keys [][]byte, visit func(i int, document []byte, err error)) error {
	if len(keys) == 0 {
		return nil
	}
	opener := entity.Opener{Schema: e.schema}
	return e.read(ctx, func(source txn.Reader) error {
		return source.Get(ctx, e.storeKeys(keys), func(i int, stored stores.Entry) error {
			document, err := opener.OpenDoc(stored)
			visit(i, document, err)
			return nil
		})
	})
}

// Outline says how a query would run.
type Outline struct {
	// Text is that of [Entity.Explain].
	Text string `json:"text"`
	// FullScan says that it may read every record to find its results, for want of an index.
	FullScan bool `json:"fullScan"`
	// Sorts says that no key or index gives its order.
	Sorts bool `json:"sorts"`
}

// Outline reads nothing. FullScan and Sorts leave out the conditions on related records.
func (e *Entity) Outline(spec query.Spec) (Outline, error) {
	q, err := related.Bind(e.related, spec)
	if err != nil {
		return Outline{}, err
	}
	text, err := q.Explain()
	if err != nil {
		return Outline{}, err
	}
	spec.Conds = q.Conds()
	plan, err := e.schema.Queries.Plan(spec)
	if err != nil {
		return Outline{}, err
	}
	sorts := plan.Mode == planner.Sorted && !plan.SortsOnlyTies()
	stopsEarly := spec.Limited && plan.Exact() && !sorts
	return Outline{Text: text, FullScan: plan.ScansAllRecords() && !stopsEarly, Sorts: sorts}, nil
}
