package mock

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/logs"
	"github.com/kvmap/kvmap/stores/memory"
)

// NewShardedStore returns an empty store that acts as a Redis Cluster or
// Aerospike does. It is neither ordered, atomic nor owned: it scans whole spaces,
// not in key order, and a commit names one key. So the mapper refuses on it what
// it refuses on them, and writes each record on its own.
func NewShardedStore() *Store { return &Store{data: sharded{memory.New()}, followers: new(logs.Hub)} }

// sharded puts a hash in front of each key of an ordered store, so that scans come
// in no useful order.
type sharded struct{ stores.Store }

func withHash(key []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(key)), key...)
}

func withoutHash(e stores.Entry) stores.Entry {
	e.Key = e.Key[crc32.Size:]
	return e
}

func (s sharded) Capabilities() stores.Capabilities {
	c := s.Store.Capabilities()
	return stores.Capabilities{MaxKey: c.MaxKey - crc32.Size, MaxValue: c.MaxValue}
}

func (s sharded) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i].Bytes = withHash(keys[i].Bytes)
	}
	return s.Store.Get(ctx, keys, func(i int, e stores.Entry) error { return visit(i, withoutHash(e)) })
}

var errNoOrder = errs.New(stores.ErrUnsupported, "an unordered store scans only whole spaces, with no bounds, direction or stamp")

func needsOrder(r stores.Range) bool { return len(r.Start)+len(r.End) > 0 || r.Reverse || r.Stamp }

func (s sharded) Scan(
	ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	if slices.ContainsFunc(ranges, needsOrder) {
		return nil, errNoOrder
	}
	return s.Store.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) { return visit(i, withoutHash(e)) })
}

func (s sharded) Count(ctx context.Context, r stores.Range) (int, error) {
	if needsOrder(r) {
		return 0, errNoOrder
	}
	return s.Store.Count(ctx, r)
}

func (s sharded) Commit(ctx context.Context, b *stores.Batch) error {
	if err := s.Capabilities().Admit(b); err != nil {
		return err
	}
	b = &stores.Batch{Checks: slices.Clone(b.Checks), Writes: slices.Clone(b.Writes)}
	for i := range b.Checks {
		b.Checks[i].Key = withHash(b.Checks[i].Key)
	}
	for i := range b.Writes {
		b.Writes[i].Key = withHash(b.Writes[i].Key)
	}
	return s.Store.Commit(ctx, b)
}
