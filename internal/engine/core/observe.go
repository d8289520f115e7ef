package core

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/observe"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Counting returns a source that counts, for the observed call of ctx, the records that it
// reads of the readers' entities. Without such a call it returns source itself.
func Counting(ctx context.Context, source txn.Reader, readers ...Reader) txn.Reader {
	call := readers[0].handle.db.Observers.Current(ctx)
	if call == nil {
		return source
	}
	spaces := make([]string, len(readers))
	for i := range readers {
		spaces[i] = readers[i].Schema.Space
	}
	return &counting{source: source, call: call, spaces: spaces}
}

// counting adds to the call once for each request, so parallel scans do not contend.
type counting struct {
	source txn.Reader
	call   *observe.Call
	spaces []string
}

func (c *counting) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	n := 0
	err := c.source.Get(ctx, keys, func(i int, e stores.Entry) error {
		if slices.Contains(c.spaces, keys[i].Space) {
			n++
		}
		return visit(i, e)
	})
	c.call.AddScanned(n)
	return err
}

func (c *counting) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	n := 0
	scanned, err := c.source.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		if slices.Contains(c.spaces, ranges[i].Space) {
			n++
		}
		return visit(i, e)
	})
	c.call.AddScanned(n)
	return scanned, err
}

func (c *counting) Count(ctx context.Context, r stores.Range) (int, error) {
	return c.source.Count(ctx, r)
}

// Uncounted is for a read that only probes.
func (c *counting) Uncounted() txn.Reader { return c.source }
