package linear

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/kvmap/kvmap/mapper"
)

const (
	clientCount = 5
	// hangTimeout only bounds a call that hangs.
	hangTimeout = 2 * time.Minute
)

// history is what some clients asked of an empty store, and were told.
type history struct {
	t       *testing.T
	number  int
	clients []*client
	// extraCalls are added to the calls that the clients pick from.
	extraCalls []*call
	// callTime bounds each call.
	callTime time.Duration
	// mayFail says that the store has faults. Otherwise an error fails the test.
	mayFail bool

	// clock orders the starts and ends of calls exactly, as no real one would.
	clock    atomic.Int64
	answered atomic.Int64

	mu              sync.Mutex
	ops             []porcupine.Operation
	unknown, failed int
	lastFailure     error
}

// record has the clients make requests until meanwhile returns. Then it reads
// every key, so that no write goes unchecked, and closes the clients.
func (h *history) record(meanwhile func()) {
	defer h.close()
	func() {
		var stop atomic.Bool
		var running sync.WaitGroup
		defer running.Wait()
		defer stop.Store(true)
		for id := range h.clients {
			running.Go(func() { h.keepAsking(id, &stop) })
		}
		meanwhile()
	}()
	for _, read := range plainReads {
		for key := range keys {
			h.await("a last read", func() bool {
				_, answered := h.ask(key%len(h.clients), request{call: read, key: key})
				return answered
			})
		}
	}
}

func (h *history) close() {
	for _, c := range h.clients {
		must(h.t, c.db.Close())
	}
}

func (h *history) keepAsking(id int, stop *atomic.Bool) {
	random := rand.New(rand.NewPCG(*seed, uint64(h.number*clientCount+id)))
	atomicStore := h.clients[id].atomic
	calls := slices.Concat(plainReads, plainReads, recordCalls, recordCalls, kvCalls, h.extraCalls)
	if atomicStore {
		calls = append(calls, spanningCalls...)
	}
	var lastKnown state // of the values, for CompareAndSwap to expect
	for n := 1; !stop.Load(); n++ {
		r := request{call: calls[random.IntN(len(calls))], key: random.IntN(keys), cell: cell{value: int64(n*clientCount + id)}}
		r.other = (r.key + 1 + random.IntN(keys-1)) % keys
		if r.family != accounts {
			r.key %= 2
		} else if atomicStore {
			r.badge = random.IntN(badges + 1)
		}
		r.expected = lastKnown[r.key].value
		a, answered := h.ask(id, r)
		switch {
		case !answered:
			time.Sleep(10 * time.Millisecond)
		case r.family == values && a.saw != state{}:
			lastKnown[r.key] = a.saw[r.key]
		case r.family == values:
			r.means(&lastKnown, r)
		}
	}
}

// ask makes a request, and notes it. One that failed for certain is left out, so
// that any effect of it is one that the checker cannot explain. One with an
// unknown outcome never ends, so the checker may put it anywhere after its
// start, and also after everything that could have seen it.
func (h *history) ask(id int, r request) (a answer, answered bool) {
	ctx, cancel := context.WithTimeout(h.t.Context(), h.callTime)
	defer cancel()
	start := h.clock.Add(1)
	a, err := r.do(ctx, h.clients[id], r)
	op := porcupine.Operation{ClientId: id, Input: r, Call: start, Output: a, Return: h.clock.Add(1)}

	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err == nil:
		h.ops = append(h.ops, op)
		h.answered.Add(1)
		return a, true
	case errors.Is(err, mapper.ErrUnknownOutcome):
		op.Output = answer{unknown: true}
		op.Return = math.MaxInt64
		h.ops = append(h.ops, op)
		h.unknown++
	default:
		h.failed++
	}
	// Processes take no turns, so one may lose to the others until it gives up.
	h.lastFailure = fmt.Errorf("%s: %w", r.name, err)
	if !h.mayFail && !errors.Is(err, mapper.ErrConflict) {
		h.t.Errorf("seed %d, history %d: %v", *seed, h.number, h.lastFailure)
	}
	return a, false
}

// awaitAnswers returns once n more requests have been answered.
func (h *history) awaitAnswers(n int) {
	goal := h.answered.Load() + int64(n)
	h.await("answers", func() bool { return h.answered.Load() >= goal })
}

func (h *history) await(what string, done func() bool) {
	for deadline := time.Now().Add(hangTimeout); !done(); time.Sleep(time.Millisecond) {
		if h.t.Failed() || time.Now().After(deadline) {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.t.Fatalf("seed %d, history %d: gave up waiting for %s, after %v", *seed, h.number, what, h.lastFailure)
		}
	}
}

func (h *history) verdict() porcupine.CheckResult {
	return porcupine.CheckOperationsTimeout(model(h.clients[0].atomic), h.ops, hangTimeout)
}

// tally counts what a test has checked.
type tally struct{ histories, answered, unknown, failed int }

// check fails the test unless the history is shown to be linearizable.
func (sum *tally) check(h *history) {
	h.t.Helper()
	switch h.verdict() {
	case porcupine.Ok:
		*sum = tally{sum.histories + 1, sum.answered + len(h.ops) - h.unknown, sum.unknown + h.unknown, sum.failed + h.failed}
	case porcupine.Illegal:
		h.t.Fatalf("seed %d, history %d is not linearizable: see %s", *seed, h.number, h.draw())
	default:
		h.t.Fatalf("seed %d, history %d: the checker ran out of time on %d calls, %d of them with unknown outcomes", *seed, h.number, len(h.ops), h.unknown)
	}
}

func (sum *tally) String() string {
	return fmt.Sprintf("%d histories: %d calls answered, %d with unknown outcomes, %d failed", sum.histories, sum.answered, sum.unknown, sum.failed)
}

// draw saves the history as a page, which outlasts the test, and returns its path.
func (h *history) draw() string {
	page, err := os.CreateTemp("", "kvmap-history-*.html")
	must(h.t, err)
	defer page.Close()
	m := model(h.clients[0].atomic)
	_, info := porcupine.CheckOperationsVerbose(m, h.ops, hangTimeout)
	must(h.t, porcupine.Visualize(m, info, page))
	return page.Name()
}
