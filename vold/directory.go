package vold

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// directory carries out the protocol's operations on a store. Each write is one commit.
type directory struct {
	db       *mapper.DB
	records  *mapper.Collection[record, recordID]
	lifetime time.Duration
	limiter  readLimiter
}

func openDirectory(ctx context.Context, db *mapper.DB, lifetime time.Duration, encrypt bool) (*directory, error) {
	var opts []mapper.RegisterOption
	if encrypt {
		opts = append(opts, mapper.Tag("_", "encrypt"), mapper.Tag("ID", "clear"))
	}
	records, err := mapper.Register[record, recordID](ctx, db, opts...)
	if err != nil {
		return nil, err
	}
	d := &directory{db: db, records: records, lifetime: lifetime, limiter: newReadLimiter()}
	err = d.probe(ctx)
	if errors.Is(err, mapper.ErrUnsupported) {
		return nil, fmt.Errorf("the directory needs an ordered store: %w", err)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// probe checks that the store can answer a lookup of several keys. It finds
// nothing, since every real scope starts with a slash.
func (d *directory) probe(ctx context.Context) error {
	wanted := []*record{
		{ID: recordID{Scope: "-", Name: "a"}},
		{ID: recordID{Scope: "-", Name: "b"}},
	}
	_, err := d.lookUp(ctx, wanted, &memoryShare{total: new(atomic.Int64)})
	return err
}

// put stores records. Without a timestamp it always takes effect, so that servers
// whose clocks differ lose no write.
func (d *directory) put(ctx context.Context, records []*record, timestamp *int64, memory *memoryShare) error {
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

// refresh renews the expiry of those records that exist, and keeps their values.
func (d *directory) refresh(ctx context.Context, records []*record, timestamp *int64, memory *memoryShare) error {
	return d.rewrite(ctx, records, timestamp, memory, func(_, stored *record) *record { return stored })
}

// rewrite reads the stored records for the keys of sent. For each key it writes
// the record that pick returns, with a new expiry. It skips a key if pick returns
// nil, or if the stored record is newer than timestamp. All this is one
// transaction, so the comparison holds between servers too.
func (d *directory) rewrite(
	ctx context.Context, sent []*record, timestamp *int64, memory *memoryShare, pick func(sent, stored *record) *record,
) error {
	baseSize := memory.size // a retry of the transaction counts from here again
	return d.db.Update(ctx, func(ctx context.Context) error {
		stored, err := d.getCounted(ctx, idsOf(sent), memory, baseSize)
		if err != nil {
			return err
		}
		writes := make([]*record, 0, len(sent))
		expires := time.Now().Add(d.lifetime).UTC()
		for i, old := range stored {
			r := pick(sent[i], old)
			storedIsNewer := timestamp != nil && old != nil && *timestamp < old.Timestamp
			if r == nil || storedIsNewer {
				continue
			}
			r.Expires = expires
			if timestamp != nil {
				r.Timestamp = *timestamp
			}
			writes = append(writes, r)
		}
		return d.records.Put(ctx, writes...)
	})
}

// getCounted reads records a few at a time, with nil for each that is missing. As
// they arrive, it sets memory to baseSize plus what rewriting them will take.
func (d *directory) getCounted(ctx context.Context, ids []recordID, memory *memoryShare, baseSize int) ([]*record, error) {
	stored := make([]*record, 0, len(ids))
	size := 0
	for part := range slices.Chunk(ids, keysPerGet) {
		err := d.limiter.get(ctx, len(part), func(ctx context.Context) error {
			found, err := d.records.GetMany(ctx, part)
			if err != nil {
				return err
			}
			stored = append(stored, found...)
			size += totalSize(found)
			if size > maxReply {
				return tooLarge("the keys' stored records have more than %d bytes: send fewer keys at once", maxReply)
			}
			return memory.resize(baseSize + size*rewriteCopies)
		})
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func (d *directory) delete(ctx context.Context, records []*record) error {
	return d.records.Delete(ctx, idsOf(records)...)
}
