package vold

import (
	"context"
	"errors"
	"fmt"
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
	listings chan struct{} // has an element for each one under way
}

func openDirectory(ctx context.Context, db *mapper.DB, lifetime time.Duration) (*directory, error) {
	records, err := mapper.Register[record, recordID](ctx, db)
	if err != nil {
		return nil, err
	}
	d := &directory{db, records, lifetime, make(chan struct{}, maxListings)}
	if err = d.probe(ctx); errors.Is(err, mapper.ErrUnsupported) {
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
func (d *directory) put(ctx context.Context, records []*record, timestamp *int64) error {
	if timestamp != nil {
		return d.rewrite(ctx, records, timestamp, func(sent, _ *record) *record { return sent })
	}
	now := time.Now()
	for _, r := range records {
		r.Timestamp, r.Expires = now.UnixMilli(), now.Add(d.lifetime).UTC()
	}
	return d.records.Put(ctx, records...)
}

func (d *directory) refresh(ctx context.Context, records []*record, timestamp *int64) error {
	return d.rewrite(ctx, records, timestamp, func(_, stored *record) *record { return stored })
}

// rewrite gives a new life to the record that pick returns, if any, for each key
// whose stored record is not newer than timestamp. The transaction makes that
// hold between servers too.
func (d *directory) rewrite(ctx context.Context, sent []*record, timestamp *int64, pick func(sent, stored *record) *record) error {
	return d.db.Update(ctx, func(ctx context.Context) error {
		stored, err := d.records.GetMany(ctx, idsOf(sent))
		if err != nil {
			return err
		}
		due, expires := make([]*record, 0, len(sent)), time.Now().Add(d.lifetime).UTC()
		for i, old := range stored {
			r := pick(sent[i], old)
			if r == nil || timestamp != nil && old != nil && *timestamp < old.Timestamp {
				continue
			}
			if r.Expires = expires; timestamp != nil {
				r.Timestamp = *timestamp
			}
			due = append(due, r)
		}
		return d.records.Put(ctx, due...)
	})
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
