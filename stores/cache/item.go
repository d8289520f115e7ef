package cache

import (
	"bytes"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// item is a cached entry. Only confirmed changes once ristretto has it.
type item struct {
	space     string
	data      []byte // the key, then the value
	keyLen    int
	expires   int64
	readAt    time.Duration // the uptime before the read
	drops     watch         // of its space's counter
	confirmed atomic.Bool   // see Store.keep
}

// itemOverhead covers an item and its slots in ristretto's two maps.
const itemOverhead = 256

func newItem(space string, e stores.Entry, readAt time.Duration, drops watch) *item {
	return &item{
		space:   space,
		data:    slices.Concat(e.Key, e.Value),
		keyLen:  len(e.Key),
		expires: e.Expires,
		readAt:  readAt,
		drops:   drops,
	}
}

func (it *item) cost() int64 { return int64(cap(it.data)) + itemOverhead }

func (it *item) entry() stores.Entry {
	return stores.Entry{Key: slices.Clip(it.data[:it.keyLen]), Value: slices.Clip(it.data[it.keyLen:]), Expires: it.expires}
}

// hasKey tells apart keys that have the same hash.
func (it *item) hasKey(k *stores.Key) bool {
	return it.space == k.Space && bytes.Equal(it.data[:it.keyLen], k.Bytes)
}

func (it *item) expired() bool { return it.expires != 0 && it.expires <= time.Now().UnixMilli() }
