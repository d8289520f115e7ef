package engine

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
)

// reader is a core.Reader of structs. Every struct that a caller gets comes out of its
// read method, with its relations attached.
type reader struct {
	core.Reader
	binding *join.Binding
	with    join.Tree
	// related is where the related records are read from.
	related txn.Reader
	// filters are those of a query. They see the relations, so keep attaches those early.
	filters []func(mem.Pointer) bool
}

// newReader returns a reader from the transaction of ctx or, outside one, the store.
func (c *Collection) newReader(ctx context.Context, with join.Tree) (reader, error) {
	r, err := c.Handle.NewReader(ctx)
	return reader{Reader: r, binding: c.Binding, with: with, related: r.Source()}, err
}

// readerIn returns a reader for a write that is under way in tx.
func (c *Collection) readerIn(ctx context.Context, tx *core.Tx, with join.Tree) (reader, error) {
	if _, err := tx.Use(ctx, c.Handle); err != nil {
		return reader{}, err
	}
	r, err := c.Handle.ReaderFrom(tx.Tx)
	return reader{Reader: r, binding: c.Binding, with: with, related: tx.JoinSource(ctx)}, err
}

// read returns the structs that fetch decodes, some of which may be nil.
func (r *reader) read(ctx context.Context, fetch func(txn.Reader) ([]mem.Pointer, error)) (structs []mem.Pointer, _ error) {
	err := r.Read(ctx, func(source txn.Reader) (err error) {
		structs, err = fetch(source)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(r.filters) > 0 {
		err = r.binding.Regroup(structs)
	} else {
		err = r.binding.Attach(ctx, r.related, structs, r.with)
	}
	if err != nil {
		return nil, errs.InRecord(r.Schema.Name, nil, err)
	}
	return structs, nil
}

// keep reports which structs pass every filter.
func (r *reader) keep(ctx context.Context, structs []mem.Pointer) ([]bool, error) {
	if err := r.binding.Attach(ctx, r.related, structs, r.with); err != nil {
		return nil, err
	}
	keep := make([]bool, len(structs))
	for i, p := range structs {
		keep[i] = !slices.ContainsFunc(r.filters, func(filter func(mem.Pointer) bool) bool { return !filter(p) })
	}
	return keep, nil
}
