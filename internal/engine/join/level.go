package join

import (
	"context"
	"slices"
	"sync"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/relations"
	"github.com/kvmap/kvmap/stores"
)

// job is one relation to load, for some owners. An owner is known by its place in lookups.
type job struct {
	link    *Link
	lookups [][]byte
	deliver func(owner int, found []mem.Pointer)
	// next is what to load for the records that are found.
	next Tree

	// schema is that of the link's target.
	schema *entity.Schema
	// found has the records of all owners, if they have relations of their own.
	found []mem.Pointer
	// backrefs is nil for a join.
	backrefs *backrefs
	// delivered is how many records the owners have got.
	delivered int
}

// level is jobs that share one bulk get, and one scan for their backrefs.
type level struct {
	source txn.Reader
	jobs   []*job
	// keys holds the bytes of the encoded keys.
	keys mem.Slab
}

// request is one place that a record is to fill.
type request struct {
	job   *job
	owner int
	key   []byte
}

// anyStruct stands for the struct of any entity, in package relations.
type anyStruct struct{}

func (l *level) load(ctx context.Context) error {
	readers := make([]core.Reader, len(l.jobs))
	joins := make([]relations.Join[request, anyStruct], len(l.jobs))
	for i, j := range l.jobs {
		reader, err := j.link.Target.Handle.ReaderFrom(ctx, l.source)
		if err != nil {
			return err
		}
		readers[i] = reader
		j.schema = reader.Schema
		joins[i] = relations.Join[request, anyStruct]{
			Parents: len(j.lookups),
			Keys:    func(dst []request, owner int) ([]request, error) { return l.appendRequests(dst, j, owner) },
			Set:     func(owner int, found []*anyStruct) { j.finish(owner, mem.Untyped(found)) },
		}
	}
	l.source = core.Counting(ctx, l.source, readers...) // for the backrefs
	return core.ReadTogether(ctx, readers, func(source txn.Reader) error {
		if err := l.findBackrefs(ctx); err != nil {
			return err
		}
		get := func(ctx context.Context, requests []request) ([]*anyStruct, error) {
			return getAll(ctx, source, requests)
		}
		return relations.Load(ctx, get, joins...)
	})
}

// key encodes a lookup value, or an element of one. It returns nil if that names no record.
func (l *level) key(link *Link, value []byte) (_ []byte, err error) {
	l.keys.Reserve(64)
	start := len(l.keys)
	l.keys, err = entity.AppendTarget(l.keys, link.KeyType, link.lookupZero, value)
	if len(l.keys) == start {
		return nil, err
	}
	return slices.Clip(l.keys[start:]), nil
}

// appendRequests appends those for the records of one owner.
func (l *level) appendRequests(dst []request, j *job, owner int) (_ []request, err error) {
	if j.backrefs != nil {
		for _, key := range j.backrefs.candidates[owner] {
			dst = append(dst, request{job: j, owner: owner, key: key})
		}
		return dst, nil
	}
	add := func(value []byte) error {
		key, err := l.key(j.link, value)
		if key != nil {
			dst = append(dst, request{job: j, owner: owner, key: key})
		}
		return err
	}
	if j.link.Many {
		err = doc.Elements(j.lookups[owner], add)
	} else {
		err = add(j.lookups[owner])
	}
	return dst, err
}

// getBuffers is what one bulk get leaves to the next.
type getBuffers struct {
	opener entity.Opener
	keys   []stores.Key
	// places has the place of each record in keys.
	places map[recordID]int
	// first has, for each key, its first request. next has, for each request, another for its key, or 0.
	first, next []int
}

type recordID struct{ space, key string }

// add asks for the record of the next request, unless an earlier one has.
func (b *getBuffers) add(key stores.Key) {
	request := len(b.next)
	id := recordID{key.Space, mem.String(key.Bytes)}
	place, asked := b.places[id]
	if !asked {
		b.places[id] = len(b.keys)
		b.keys = append(b.keys, key)
		b.first = append(b.first, request)
		b.next = append(b.next, 0)
		return
	}
	b.keys[place].Fresh = b.keys[place].Fresh || key.Fresh
	first := b.first[place]
	b.next = append(b.next, b.next[first])
	b.next[first] = request
}

var bufferPool = sync.Pool{New: func() any { return &getBuffers{places: map[recordID]int{}} }}

func (b *getBuffers) release() {
	const requestSize = 128
	if b.opener.Reset()+requestSize*cap(b.next) < entity.MaxPooled {
		clear(b.keys)
		clear(b.places)
		b.keys = b.keys[:0]
		b.first = b.first[:0]
		b.next = b.next[:0]
		bufferPool.Put(b)
	}
}

// getAll reads each record once, and decodes it for each request, so that no two owners share one.
func getAll(ctx context.Context, source txn.Reader, requests []request) ([]*anyStruct, error) {
	buffers := bufferPool.Get().(*getBuffers)
	defer buffers.release()
	for _, r := range requests {
		fresh := r.job.backrefs != nil && r.job.backrefs.bypassCache
		buffers.add(stores.Key{Space: r.job.schema.Space, Bytes: r.key, Fresh: fresh})
	}
	records := make([]mem.Pointer, len(requests))
	opener := &buffers.opener
	opener.Expect(len(requests))
	decode := func(i int, e stores.Entry) error {
		r := &requests[i]
		opener.Schema = r.job.schema
		inside, err := r.job.link.Target.Handle.Scope().Open(opener, e)
		if err != nil || !inside {
			return err
		}
		if r.job.backrefs != nil {
			records[i], err = r.job.backrefs.makeChild(opener, r.owner)
		} else {
			records[i], err = opener.Make()
		}
		return err
	}
	err := source.Get(ctx, buffers.keys, func(place int, e stores.Entry) error {
		for i := buffers.first[place]; ; i = buffers.next[i] {
			if err := decode(i, e); err != nil || buffers.next[i] == 0 {
				return err
			}
		}
	})
	return mem.Typed[anyStruct](records), err
}

// finish gives an owner its records.
func (j *job) finish(owner int, found []mem.Pointer) {
	j.delivered += len(found)
	if j.backrefs != nil {
		found = j.backrefs.arrange(found, j.link.Tag.Limit)
	}
	j.deliver(owner, found)
	if len(j.link.Target.Links) > 0 {
		j.found = append(j.found, found...)
	}
}
