package observe

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"reflect"
	"sync/atomic"
	"time"
)

// Hub has the observers of one DB. A nil Hub has none, and its methods work.
type Hub struct {
	Observers []Observer
	// Logger is nil, or one of the Observers.
	Logger *Logger
	// Store is the kind of store.
	Store string
	// Cache is nil, or a pointer under which a ctx also has the call: see [Under].
	Cache any

	// fallback takes the failures in the background if Logger is nil.
	fallback Logger
}

// KindOf names a store after its package, unless it has a Kind method, as wrappers do.
func KindOf(store any) string {
	if named, ok := store.(interface{ Kind() string }); ok {
		return named.Kind()
	}
	t := reflect.TypeOf(store)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return path.Base(t.PkgPath())
}

// Call is the ctx of a call under way, with its counts. Several goroutines may add to
// those. A nil Call counts nothing.
type Call struct {
	context.Context
	hub *Hub

	plan                  atomic.Pointer[string]
	fullScan              atomic.Bool
	scanned, hits, misses atomic.Int64
	ran                   atomic.Bool
	reruns                atomic.Int64
	excluded              atomic.Int64 // a time.Duration
}

// Value has the call under its Hub as the key, so that other DBs do not see it.
func (c *Call) Value(key any) any {
	if key == any(c.hub) || c.hub.Cache != nil && key == c.hub.Cache {
		return c
	}
	return c.Context.Value(key)
}

// Current returns the innermost call of ctx, or nil.
func (h *Hub) Current(ctx context.Context) *Call {
	if h == nil {
		return nil
	}
	return Under(ctx, h)
}

// Under is [Hub.Current] for code that knows only [Hub.Cache].
func Under(ctx context.Context, key any) *Call {
	c, _ := ctx.Value(key).(*Call)
	return c
}

// Do runs fn as a call. fn returns how many records it has returned or written.
func (h *Hub) Do(ctx context.Context, op, entity string, fn func(context.Context) (int, error)) (int, error) {
	if h == nil {
		return fn(ctx)
	}
	return h.Run(ctx, Event{Op: op, Entity: entity}, fn)
}

// Run is Do for an event that has more set. The Hub must not be nil.
func (h *Hub) Run(ctx context.Context, e Event, fn func(context.Context) (int, error)) (int, error) {
	e.Store = h.Store
	e.Start = time.Now()
	var few [4]context.Context
	started := h.start(ctx, e, few[:0])
	c := &Call{Context: started[len(started)-1], hub: h}
	e.Err = ErrPanicked
	defer func() {
		c.fill(&e)
		h.end(started, e)
	}()
	e.Returned, e.Err = fn(c)
	return e.Returned, e.Err
}

// Background tells of work that is over, and had no caller. Without a Logger, a failure
// goes to slog's default.
func (h *Hub) Background(e Event) {
	e.Background = true
	if e.Start.IsZero() {
		e.Start = time.Now()
	}
	e.Duration = time.Since(e.Start)
	if h != nil {
		e.Store = h.Store
		h.end(h.start(context.Background(), Event{Op: e.Op, Entity: e.Entity, Store: e.Store, Background: true, Start: e.Start}, nil), e)
	}
	e.ErrKind = Kind(e.Err)
	switch {
	case h == nil:
		new(Logger).End(context.Background(), e)
	case h.Logger == nil:
		h.fallback.End(context.Background(), e)
	}
}

// Warn logs what a call has put up with. The Logger gets no key or value from the cause.
// Without one, slog's default gets all of it.
func (h *Hub) Warn(ctx context.Context, op, entity, message string, cause error) {
	if h == nil || h.Logger == nil {
		slog.WarnContext(ctx, "kvmap: "+message, "cause", cause)
		return
	}
	e := Event{Op: op, Entity: entity, Store: h.Store}
	h.Logger.log(ctx, slog.LevelWarn, message, callInterval, e, slog.String("cause", describe(cause)))
}

// Fail is Background for an error, unless that is nil. See [Failure].
func (h *Hub) Fail(op, entity, message string, err error) {
	if err != nil {
		h.Background(Event{Op: op, Entity: entity, Err: &Failure{Message: message, Err: err}})
	}
}

// start appends the ctx that each observer returns.
func (h *Hub) start(ctx context.Context, e Event, started []context.Context) []context.Context {
	for _, o := range h.Observers {
		h.contain(o, func() {
			if derived := o.Start(ctx, e); derived != nil {
				ctx = derived
			}
		})
		started = append(started, ctx)
	}
	return started
}

func (h *Hub) end(started []context.Context, e Event) {
	e.ErrKind = Kind(e.Err)
	for i := len(started) - 1; i >= 0; i-- {
		h.contain(h.Observers[i], func() { h.Observers[i].End(started[i], e) })
	}
}

// panics limits the lines about observers that panic. They go to slog's default, since
// what panics may be the Logger's handler.
var panics Logger

// contain keeps a panic from the call, which may have committed already.
func (h *Hub) contain(o Observer, fn func()) {
	defer func() {
		if r := recover(); r != nil {
			err := &Failure{Message: "an observer panicked", Err: fmt.Errorf("%T: %v", o, r)}
			to := &panics
			if h.Logger != nil && o != Observer(h.Logger) {
				to = h.Logger
			}
			to.End(context.Background(), Event{Op: "observe", Store: h.Store, Background: true, ErrKind: Kind(ErrPanicked), Err: err})
		}
	}()
	fn()
}

func (c *Call) fill(e *Event) {
	e.Duration = time.Since(e.Start) - time.Duration(c.excluded.Load())
	if p := c.plan.Load(); p != nil {
		e.Plan = *p
	}
	e.FullScan = c.fullScan.Load()
	e.Scanned = int(c.scanned.Load())
	e.CacheHits = int(c.hits.Load())
	e.CacheMisses = int(c.misses.Load())
	if c.ran.Load() {
		e.Runs = 1 + int(c.reruns.Load())
	}
}

// SetPlan notes the plan of the call's query. The Call must not be nil.
func (c *Call) SetPlan(text string) { c.plan.Store(&text) }

// SetFullScan notes that the call scans an entity without an index. The Call must not be nil.
func (c *Call) SetFullScan() { c.fullScan.Store(true) }

// AddScanned counts records that were read. The Call must not be nil.
func (c *Call) AddScanned(n int) { c.scanned.Add(int64(n)) }

// Exclude takes out of the call's duration the time since the application got control.
// The Call must not be nil.
func (c *Call) Exclude(since time.Time) { c.excluded.Add(int64(time.Since(since))) }

// AddCache counts the answers of a cache.
func (c *Call) AddCache(hits, misses int) {
	if c != nil {
		c.hits.Add(int64(hits))
		c.misses.Add(int64(misses))
	}
}

// AddRun counts a run of a transaction.
func (c *Call) AddRun(isRerun bool) {
	if c == nil {
		return
	}
	c.ran.Store(true)
	if isRerun {
		c.reruns.Add(1)
	}
}
