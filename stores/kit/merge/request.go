package merge

import (
	"bytes"
	"context"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// request is the gets that share one fetch. The Getter's mutex guards it, except
// that results and err belong to run until done is closed.
type request struct {
	keySet
	callers   int                // that still wait for it
	waitTimer *time.Timer        // sends it after maxWait
	cancel    context.CancelFunc // set when it is sent

	done    chan struct{}
	results []result // one for each key
	err     error
}

type result struct {
	entry stores.Entry
	found bool
}

// join adds a caller, and returns the index of its key. It copies the key, since the
// caller may leave before the request ends.
func (r *request) join(key stores.Key) (index int) {
	r.callers++
	key.Bytes = bytes.Clone(key.Bytes)
	return r.add(key)
}

// run fetches the keys. It copies the entries, which the callers read after the fetch has ended.
func (r *request) run(ctx context.Context, fetch Fetch) {
	r.results = make([]result, len(r.keys))
	r.err = fetch(ctx, r.keys, func(i int, e stores.Entry) error {
		e.Key = r.keys[i].Bytes
		e.Value = bytes.Clone(e.Value)
		r.results[i] = result{entry: e, found: true}
		return nil
	})
}
