package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Keys is an array of values of a collection's key type.
type Keys struct {
	First mem.Pointer
	Len   int
}

func (k Keys) at(s *entity.Schema, i int) mem.Pointer {
	return mem.Add(k.First, uintptr(i)*s.Model.KeyPlan.Shape.Go.Size())
}

// Get returns the record with a key, or ErrNotFound.
func (c *Collection) Get(ctx context.Context, key mem.Pointer, with join.Tree) (mem.Pointer, error) {
	var r reader
	if err := r.start(ctx, c, with); err != nil {
		return nil, err
	}
	return r.get(ctx, key)
}

// GetMany returns the record for each key, or nil where there is none.
func (c *Collection) GetMany(ctx context.Context, keys Keys, with join.Tree) ([]mem.Pointer, error) {
	if keys.Len == 0 { // this needs no schema, so it works even if the entity is gone
		if _, err := c.db.TxOf(ctx); err != nil {
			return nil, err
		}
		return []mem.Pointer{}, ctx.Err()
	}
	var r reader
	if err := r.start(ctx, c, with); err != nil {
		return nil, err
	}
	g := getters.Get().(*getter)
	defer g.release()
	g.results = make([]mem.Pointer, keys.Len)
	if err := g.get(ctx, &r, keys); err != nil {
		return nil, err
	}
	return g.results, nil
}

func (r *reader) get(ctx context.Context, key mem.Pointer) (mem.Pointer, error) {
	g := getters.Get().(*getter)
	defer g.release()
	g.results = g.single[:]
	if err := g.get(ctx, r, Keys{First: key, Len: 1}); err != nil {
		return nil, err
	}
	if g.single[0] == nil {
		return nil, r.Schema.Fail(g.keys[0].Bytes, errs.ErrNotFound)
	}
	return g.single[0], nil
}

// getter is the state of a get. It is pooled, since all of it escapes to the heap
// through the store's interface.
type getter struct {
	// keys is the request, whose encoded keys are in bytes.
	keys    []stores.Key
	bytes   []byte
	scratch []byte

	scope   *subset.Scope
	opener  entity.Opener
	results []mem.Pointer
	// single backs results for a get of one key.
	single [1]mem.Pointer
	// visit decodes a record into results. It is made once, to save an allocation.
	visit func(int, stores.Entry) error
}

var getters = sync.Pool{New: func() any {
	g := new(getter)
	g.visit = func(i int, e stores.Entry) (err error) {
		g.results[i], err = g.scope.OpenStruct(&g.opener, e)
		return err
	}
	return g
}}

func (g *getter) release() {
	const keySize = 64
	if g.opener.Reset()+cap(g.scratch)+cap(g.bytes)+keySize*cap(g.keys) >= entity.MaxPooled {
		return
	}
	g.keys = g.keys[:0]
	g.bytes = g.bytes[:0]
	g.scope = nil
	g.results = nil
	g.single[0] = nil
	getters.Put(g)
}

// get reads records into g.results.
func (g *getter) get(ctx context.Context, r *reader, keys Keys) error {
	if err := g.encode(r.Schema, keys); err != nil {
		return err
	}
	g.scope = r.binding.Handle.Scope()
	g.opener.Schema = r.Schema
	g.opener.Expect(keys.Len)
	return r.read(ctx, &g.results, func(source txn.Reader) error { return source.Get(ctx, g.keys, g.visit) })
}

// encode appends the request for some keys to g.keys.
func (g *getter) encode(s *entity.Schema, keys Keys) (err error) {
	for i := range keys.Len {
		start := len(g.bytes)
		g.bytes, err = s.AppendKey(g.bytes, &g.scratch, keys.at(s, i))
		if err != nil {
			return err
		}
		g.keys = append(g.keys, stores.Key{Space: s.Space, Bytes: slices.Clip(g.bytes[start:])})
	}
	return nil
}
