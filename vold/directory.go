package vold

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// record is what one source says of one key.
type record struct {
	_      struct{} `kv:"entity=vold"`
	ID     recordID `kv:"key"`
	Values []string
	// Timestamp orders the writes of a record, in milliseconds since 1970.
	Timestamp int64
	Expires   time.Time `kv:"expires"`
}

// recordID sorts so that the sources of a key, and the names with a prefix, are
// each one range of the store.
type recordID struct{ Scope, Type, Name, Source string }

func (id recordID) key() Key { return Key{id.Scope, id.Type, id.Name} }

func (r *record) size() int {
	size := recordOverhead + r.ID.key().size() + len(r.ID.Source)
	for _, v := range r.Values {
		size += valueOverhead + len(v)
	}
	return size
}

// directory is the protocol's operations on a store. Each write is one commit.
type directory struct {
	db       *mapper.DB
	records  *mapper.Collection[record, recordID]
	lifetime time.Duration
	readers  readers
}

func openDirectory(ctx context.Context, db *mapper.DB, lifetime time.Duration) (*directory, error) {
	records, err := mapper.Register[record, recordID](ctx, db)
	if err != nil {
		return nil, err
	}
	d := &directory{db, records, lifetime, newReaders()}
	err = d.probe(ctx)
	if errors.Is(err, mapper.ErrUnsupported) {
		err = fmt.Errorf("the directory needs an ordered store, not a sharded one: %w", err)
	}
	return d, err
}

// probe reads as a lookup of several keys does, in a scope that no key can have.
func (d *directory) probe(ctx context.Context) error {
	_, err := d.lookUp(ctx, []*record{{ID: recordID{Scope: "-", Name: "a"}}, {ID: recordID{Scope: "-", Name: "b"}}}, &share{total: new(atomic.Int64)})
	return err
}

// put without a timestamp always takes effect, so that servers whose clocks
// differ lose no write.
func (d *directory) put(ctx context.Context, records []*record, timestamp *int64, memory *share) error {
	if timestamp != nil {
		return d.rewrite(ctx, records, timestamp, memory, func(sent, _ *record) *record { return sent })
	}
	now := time.Now()
	for _, r := range records {
		r.Timestamp = now.UnixMilli()
		r.Expires = now.Add(d.lifetime).UTC()
	}
	return d.records.Put(ctx, records...)
}

func (d *directory) refresh(ctx context.Context, records []*record, timestamp *int64, memory *share) error {
	return d.rewrite(ctx, records, timestamp, memory, func(_, stored *record) *record { return stored })
}

// rewrite gives a new life to the record that pick returns, if any, for each key
// whose stored record is not newer than timestamp. The transaction makes that
// hold between servers too.
func (d *directory) rewrite(ctx context.Context, sent []*record, timestamp *int64, memory *share, pick func(sent, stored *record) *record) error {
	before := memory.size
	return d.db.Update(ctx, func(ctx context.Context) error {
		stored, err := d.getCounted(ctx, idsOf(sent), memory, before)
		if err != nil {
			return err
		}
		due := make([]*record, 0, len(sent))
		expires := time.Now().Add(d.lifetime).UTC()
		for i, old := range stored {
			r := pick(sent[i], old)
			if r == nil || timestamp != nil && old != nil && *timestamp < old.Timestamp {
				continue
			}
			r.Expires = expires
			if timestamp != nil {
				r.Timestamp = *timestamp
			}
			due = append(due, r)
		}
		return d.records.Put(ctx, due...)
	})
}

// getCounted reads records a few at a time, and makes the share so much larger
// than before as rewriting them takes.
func (d *directory) getCounted(ctx context.Context, ids []recordID, memory *share, before int) ([]*record, error) {
	stored := make([]*record, 0, len(ids))
	size := 0
	for part := range slices.Chunk(ids, oneGet) {
		err := d.readers.get(ctx, len(part), func(ctx context.Context) error {
			found, err := d.records.GetMany(ctx, part)
			if err != nil {
				return err
			}
			stored = append(stored, found...)
			size += totalSize(found)
			if size > maxReply {
				return refuse(http.StatusRequestEntityTooLarge, "the keys' stored records have more than %d bytes: send fewer keys at once", maxReply)
			}
			return memory.resize(before + size*rewriteCopies)
		})
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func totalSize(records []*record) int {
	size := 0
	for _, r := range records {
		if r != nil {
			size += r.size()
		}
	}
	return size
}

func (d *directory) delete(ctx context.Context, records []*record) error {
	return d.records.Delete(ctx, idsOf(records)...)
}

func idsOf(records []*record) []recordID {
	ids := make([]recordID, len(records))
	for i, r := range records {
		ids[i] = r.ID
	}
	return ids
}
