package scale

import (
	"context"
	"sync"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// usage is what a piece of work took. The bytes are peaks, of the whole process.
type usage struct {
	wall, cpu time.Duration
	// heap is what is held between the store's calls. live is what any collection
	// found, so it has an engine's commits in it, and garbage made meanwhile.
	heap, live, anonymous int64
}

// heapSampler is a store that takes one call at a time, and measures the heap at some
// of them. The caller stands still, so the figure does not depend on speed.
type heapSampler struct {
	stores.Store
	beforeSample func() // may be nil
	mu           sync.Mutex
	readings
}

type readings struct {
	gets, scans, counts, commits schedule
	heap                         int64
}

type schedule struct{ calls, next int }

// sampleHeap measures at growing intervals, and always within the last third of the calls of a kind.
func (g *heapSampler) sampleHeap(s *schedule) {
	s.calls++
	if s.calls > s.next {
		s.next = s.calls + s.calls/2
		if g.beforeSample != nil {
			g.beforeSample()
		}
		g.heap = max(g.heap, liveHeap())
	}
}

func (g *heapSampler) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.sampleHeap(&g.gets)
	return g.Store.Get(ctx, keys, visit)
}

func (g *heapSampler) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.sampleHeap(&g.scans)
	return g.Store.Scan(ctx, ranges, visit)
}

func (g *heapSampler) Count(ctx context.Context, r stores.Range) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.sampleHeap(&g.counts)
	return g.Store.Count(ctx, r)
}

func (g *heapSampler) Commit(ctx context.Context, b *stores.Batch) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sampleHeap(&g.commits)
	return g.Store.Commit(ctx, b)
}

func (g *heapSampler) measure(work func()) (u usage) {
	g.readings = readings{}
	began := time.Now()
	cpu := cpuTime()
	ctx, stop := context.WithCancel(context.Background())
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			u.live, u.anonymous = max(u.live, lastMarked()), max(u.anonymous, anonymous())
		}
	})
	defer func() {
		u.wall = time.Since(began)
		u.cpu = cpuTime() - cpu
		u.heap = g.heap
		stop()
		sampler.Wait()
	}()
	work()
	return
}
