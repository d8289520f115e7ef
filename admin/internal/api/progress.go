package api

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// progressInterval is how long a read runs before it reports progress, and between reports.
const progressInterval = 100 * time.Millisecond

// progress is how far a read has come.
type progress struct {
	// read counts the entries that were scanned, and total those that are expected, or is 0.
	read, total atomic.Int64
	// written, if set before the work begins, returns the bytes that it has written.
	written func() int64
	// counting is the goroutine that finds the total.
	counting sync.WaitGroup
}

type progressLine struct {
	Progress struct {
		Read    int64 `json:"read"`
		Total   int64 `json:"total,omitzero"`
		Written int64 `json:"written,omitzero"`
	} `json:"progress"`
}

// withProgress runs work, and reports the request's progress meanwhile.
func withProgress(ctx context.Context, r *request, out *response, work func(context.Context) error) error {
	p := &r.progress
	defer p.counting.Wait()
	report := func() error {
		var line progressLine
		line.Progress.Read = p.read.Load()
		line.Progress.Total = p.total.Load()
		if p.written != nil {
			line.Progress.Written = p.written()
		}
		return send(out, http.StatusOK, line)
	}
	return repeating(txn.WithMeter(ctx, &p.read), progressInterval, report, work)
}

// expect says that the work will scan some spaces. They are counted only if it turns out to
// be slow, and not on an unordered store, where that is as slow as the work.
func (p *progress) expect(ctx context.Context, db *core.DB, spaces ...string) {
	if db.Sharded() {
		return
	}
	p.counting.Go(func() {
		if txn.Sleep(ctx, progressInterval/2) != nil {
			return
		}
		total := 0
		for _, space := range spaces {
			n, err := db.Store.Count(ctx, stores.Range{Space: space})
			if err != nil {
				return // the progress does without a total
			}
			total += n
		}
		p.total.Store(int64(total))
	})
}
