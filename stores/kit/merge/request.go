package merge

import (
	"bytes"
	"context"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// request is the gets that share one fetch. The Getter's mutex guards it, except
// that answers and err belong to run until done is closed.
type request struct {
	keySet
	callers int
	stalled *time.Timer
	cancel  context.CancelFunc

	done    chan struct{}
	answers []answer
	err     error
}

type answer struct {
	stores.Entry
	found bool
}

// add copies the key, since its caller may leave before the request ends.
func (r *request) add(key stores.Key) (place int) {
	r.callers++
	key.Bytes = bytes.Clone(key.Bytes)
	return r.keySet.add(key)
}

func (r *request) run(ctx context.Context, fetch Fetch) {
	r.answers = make([]answer, len(r.keys))
	r.err = fetch(ctx, r.keys, func(i int, e stores.Entry) error {
		e.Key, e.Value = r.keys[i].Bytes, bytes.Clone(e.Value)
		r.answers[i] = answer{e, true}
		return nil
	})
}
