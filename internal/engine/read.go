package engine

import (
	"context"
	"sync"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// opener opens stored records, one at a time. It is a query.Rows of entities.
type opener struct {
	fit      *fit
	key      []byte
	rec      record.Record
	document []byte
	scratch  []byte
	decoder  plan.Decoder
}

func (o *opener) Expect(n int) { o.decoder.Expect(n) }

func (o *opener) Open(key, value []byte) (err error) {
	o.key = key
	o.document = nil
	if o.rec, err = o.fit.sealer.Open(key, value); err != nil {
		return o.fit.fail(key, err)
	}
	return nil
}

func (o *opener) Doc() (_ []byte, err error) {
	if o.document == nil {
		if o.document, err = o.fit.converter.Doc(&o.scratch, o.rec); err != nil {
			return nil, o.fit.fail(o.key, err)
		}
	}
	return o.document, nil
}

func (o *opener) Make() (mem.Pointer, error) {
	p := mem.New(o.fit.model.Go)
	if err := o.fit.converter.Decode(&o.decoder, &o.scratch, p, o.rec, o.document); err != nil {
		return nil, o.fit.fail(o.key, err)
	}
	return p, nil
}

// openDoc is Open and then Doc.
func (o *opener) openDoc(e stores.Entry) ([]byte, error) {
	if err := o.Open(e.Key, e.Value); err != nil {
		return nil, err
	}
	return o.Doc()
}

// getter is the state of a get. It is pooled, since all of it escapes to the
// heap through the store's interface.
type getter struct {
	opener
	keys  []stores.Key
	bytes []byte
	out   []mem.Pointer
	one   [1]mem.Pointer
	visit func(int, stores.Entry) error
}

var getters = sync.Pool{New: func() any {
	g := new(getter)
	g.visit = func(i int, e stores.Entry) (err error) {
		err = g.Open(e.Key, e.Value)
		if err == nil {
			g.out[i], err = g.Make()
		}
		return err
	}
	return g
}}

// maxPooled is the most bytes of buffer worth keeping for the next call.
const maxPooled = 256 << 10

func (g *getter) release() {
	if cap(g.scratch)+cap(g.bytes)+64*cap(g.keys) < maxPooled {
		g.opener = opener{scratch: g.scratch}
		g.keys = g.keys[:0]
		g.bytes = g.bytes[:0]
		g.out = nil
		g.one[0] = nil
		getters.Put(g)
	}
}

// Keys is an array of values of a binding's key type.
type Keys struct {
	First mem.Pointer
	Len   int
}

// request encodes keys.
func (g *getter) request(keys Keys) (err error) {
	size := g.fit.model.KeyPlan.Shape.Go.Size()
	for i := range keys.Len {
		start := len(g.bytes)
		if g.bytes, err = g.fit.appendKey(g.bytes, &g.scratch, mem.Add(keys.First, uintptr(i)*size)); err != nil {
			return err
		}
		g.keys = append(g.keys, stores.Key{Space: g.fit.Name, Bytes: g.bytes[start:len(g.bytes):len(g.bytes)]})
	}
	return nil
}

// get reads records into g.out, with their relations.
func (g *getter) get(ctx context.Context, b *Binding, r txn.Reader, keys Keys, with Joins) (err error) {
	if g.fit, err = b.current(); err != nil {
		return err
	}
	if err := g.request(keys); err != nil {
		return err
	}
	g.Expect(keys.Len)
	if err := b.vouchFor(ctx, g.fit, g.fit.through(r).Get(ctx, g.keys, g.visit)); err != nil {
		return errs.InRecord(b.name, nil, err)
	}
	return b.attach(ctx, r, g.out, with)
}

// Get returns the record with a key, or ErrNotFound.
func (b *Binding) Get(ctx context.Context, key mem.Pointer, with Joins) (mem.Pointer, error) {
	r, err := b.db.reader(ctx)
	if err != nil {
		return nil, err
	}
	return b.get(ctx, r, key, with)
}

func (b *Binding) get(ctx context.Context, r txn.Reader, key mem.Pointer, with Joins) (mem.Pointer, error) {
	g := getters.Get().(*getter)
	defer g.release()
	g.out = g.one[:]
	if err := g.get(ctx, b, r, Keys{key, 1}, with); err != nil {
		return nil, err
	}
	if g.one[0] == nil {
		return nil, g.fit.fail(g.keys[0].Bytes, errs.ErrNotFound)
	}
	return g.one[0], nil
}

// GetMany returns the record for each key, or nil where there is none.
func (b *Binding) GetMany(ctx context.Context, keys Keys, with Joins) ([]mem.Pointer, error) {
	r, err := b.db.reader(ctx)
	if err != nil {
		return nil, err
	}
	g := getters.Get().(*getter)
	defer g.release()
	g.out = make([]mem.Pointer, keys.Len)
	if keys.Len == 0 {
		return g.out, ctx.Err()
	}
	if err := g.get(ctx, b, r, keys, with); err != nil {
		return nil, err
	}
	return g.out, nil
}
