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

// start readies a zero reader to read from the transaction of ctx or, outside one, the
// store. It works in place, since copying a reader shows in the time of a get.
func (r *reader) start(ctx context.Context, c *Collection, with join.Tree) (err error) {
	r.Reader, err = c.Handle.NewReader(ctx)
	r.binding = c.Binding
	r.with = with
	r.related = r.Source()
	return err
}

// readerIn returns a reader for a write that is under way in tx.
func (c *Collection) readerIn(ctx context.Context, tx *core.Tx, with join.Tree) (reader, error) {
	if _, err := tx.Use(ctx, c.Handle); err != nil {
		return reader{}, err
	}
	r, err := c.Handle.ReaderFrom(ctx, tx.Tx)
	return reader{Reader: r, binding: c.Binding, with: with, related: tx.JoinSource(ctx)}, err
}

// read calls fetch, which decodes into *structs, and attaches their relations. Some of
// the structs may be nil.
func (r *reader) read(ctx context.Context, structs *[]mem.Pointer, fetch func(txn.Reader) error) error {
	err := r.Read(ctx, fetch)
	if err != nil || len(r.binding.Links) == 0 {
		return err
	}
	if len(r.filters) > 0 {
		err = r.binding.Regroup(*structs)
	} else {
		err = r.binding.Attach(ctx, r.related, *structs, r.with)
	}
	if err != nil {
		return errs.InRecord(r.Schema.Name, nil, err)
	}
	return nil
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
