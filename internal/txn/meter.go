package txn

import (
	"context"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
)

type meterKey struct{}

// WithMeter returns a ctx whose long scans add to a counter the entries that they read.
func WithMeter(ctx context.Context, entries *atomic.Int64) context.Context {
	return context.WithValue(ctx, meterKey{}, entries)
}

// Metered returns a reader whose scans add to the counter of ctx, or r if there is none.
func Metered(ctx context.Context, r Reader) Reader {
	entries, ok := ctx.Value(meterKey{}).(*atomic.Int64)
	if _, already := r.(metered); already || !ok {
		return r
	}
	return metered{Reader: r, entries: entries}
}

type metered struct {
	Reader
	entries *atomic.Int64
}

// Scan adds to the counter a page at a time, so parallel scans do not contend.
func (m metered) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	var n int64
	scanned, err := m.Reader.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		n++
		if n == pageSize {
			m.entries.Add(n)
			n = 0
		}
		return visit(i, e)
	})
	m.entries.Add(n)
	return scanned, err
}
