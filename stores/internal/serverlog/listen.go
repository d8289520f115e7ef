package serverlog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/logs"
)

const (
	// fastPoll is the interval at which the logs' ends are read without notifications, and slowPoll
	// with them, in case one is never sent.
	fastPoll = 20 * time.Millisecond
	slowPoll = time.Second
	// distrust is how long polls stay fast after one has found an append that was not announced,
	// unless a notification comes first.
	distrust = time.Minute

	// The pause before subscribing again doubles from minRetry to maxRetry.
	minRetry = 100 * time.Millisecond
	maxRetry = 30 * time.Second
)

// Subscribe receives a store's notifications until ctx ends or the subscription does. It calls
// ready once the server has accepted it, and notify with the log that each notification names.
// Where the server refuses, it returns why at once. Polls make up for any failure, and report an outage.
type Subscribe func(ctx context.Context, ready func(), notify func(log string)) error

// Listen returns the Listen function for a store's hub. However many followers there are, it keeps
// one subscription, and polls with one Get.
func Listen(hub *logs.Hub, store stores.Store, subscribe Subscribe, reports *stores.Background) func(context.Context) {
	return func(ctx context.Context) {
		l := &listener{hub: hub, store: store, reports: reports, pollNow: make(chan struct{}, 1)}
		var polling sync.WaitGroup
		polling.Go(func() { l.keepPolling(ctx) })
		l.keepSubscribed(ctx, subscribe)
		polling.Wait()
	}
}

type listener struct {
	hub     *logs.Hub
	store   stores.Store
	reports *stores.Background

	subscribed    atomic.Bool
	notifications atomic.Int64
	pollNow       chan struct{}
	// ends holds the end of each followed log at the last poll.
	ends map[string]string
	// wokeEmpty is when a poll last woke the logs that are empty.
	wokeEmpty time.Time
}

func (l *listener) keepSubscribed(ctx context.Context, subscribe Subscribe) {
	ready := func() {
		l.subscribed.Store(true)
		l.notifications.Add(1)
		l.hub.WakeAll()
	}
	notify := func(log string) {
		l.notifications.Add(1)
		l.hub.Wake(log)
	}
	reported := false // since the last subscription, so that a lasting refusal is told once
	for pause := minRetry; ; pause = min(2*pause, maxRetry) {
		err := subscribe(ctx, ready, notify)
		if l.subscribed.Swap(false) {
			pause = minRetry
			reported = false
			select {
			case l.pollNow <- struct{}{}:
			default:
			}
		}
		if err != nil && ctx.Err() == nil && !reported {
			l.reports.Fail("listen", "the server's notifications cannot be received, so Watch polls meanwhile", err)
			reported = true
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (l *listener) keepPolling(ctx context.Context) {
	var (
		// previous is the count of notifications before the previous poll.
		previous int64
		// missedAt is that count when an append was last found without one, and missedTime is when.
		missedAt   int64
		missedTime time.Time
	)
	for ctx.Err() == nil {
		count := l.notifications.Load()
		if l.poll(ctx) && l.notifications.Load() == previous {
			missedAt = previous
			missedTime = time.Now()
		}
		previous = count

		interval := slowPoll
		if !l.subscribed.Load() || l.notifications.Load() == missedAt && time.Since(missedTime) < distrust {
			interval = fastPoll
		}
		select {
		case <-ctx.Done():
		case <-l.pollNow:
		case <-time.After(interval):
		}
	}
}

// poll wakes each log whose end may have moved since the last poll, and reports whether one has.
func (l *listener) poll(ctx context.Context) (moved bool) {
	followed := l.hub.Logs()
	keys := make([]stores.Key, len(followed))
	for i, log := range followed {
		keys[i] = stores.LogEnd(log)
	}
	ends := make(map[string]string, len(followed))
	err := l.store.Get(ctx, keys, func(i int, e stores.Entry) error {
		ends[followed[i]] = string(e.Value)
		return nil
	})
	if err != nil {
		// Each follower meets the error in a read of its own, if it lasts.
		l.hub.WakeAll()
		return false
	}
	// A log that was appended to and dropped between two polls looks unchanged.
	wakeEmpty := time.Since(l.wokeEmpty) >= slowPoll
	if wakeEmpty {
		l.wokeEmpty = time.Now()
	}
	for _, log := range followed {
		end := ends[log]
		ends[log] = end // an empty log is known too
		last, known := l.ends[log]
		if !known || end != last || wakeEmpty && end == "" {
			l.hub.Wake(log)
		}
		moved = moved || known && end != last
	}
	l.ends = ends
	return moved
}
