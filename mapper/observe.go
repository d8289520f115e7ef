package mapper

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/observe"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/cache"
)

// Observer is told of each call of a DB, and of its work in the background.
//
//	type Observer interface {
//		Start(ctx context.Context, e Event) context.Context
//		End(ctx context.Context, e Event)
//	}
//
// Start returns ctx or one derived from it. The call runs with that, so the calls inside it
// start from it, and End receives it. Both run on the caller's goroutine, perhaps inside a
// transaction: they must be quick and safe for concurrent use, and must not call the DB.
// A panic in either is logged, and does not reach the call.
//
// Work in the background is told once it is over, by Start and End together.
type Observer = observe.Observer

// Event describes a call, or a piece of work in the background. docs/observability.md
// lists the operations and the kinds of error.
//
//	type Event struct {
//		Op         string // "get", "list", "update", "sweep", ...
//		Entity     string // "" for an operation of the whole DB
//		Store      string // "bolt", "postgres", ...
//		Background bool
//		Start      time.Time
//
//		// The rest is set only for End.
//		Duration               time.Duration
//		Plan                   string // as Query.Explain gives it
//		FullScan               bool   // the plan reads all records, with no index
//		Scanned, Returned      int    // records read, and records returned or written
//		Runs                   int    // of the call's own transaction: 2 is one retry
//		CacheHits, CacheMisses int
//		Lag                    time.Duration // of a change that Watch delivers
//		ErrKind                string        // "not_found", "conflict", ..., or ""
//		Err                    error
//	}
//
// Only Err can show a key or a value. Export ErrKind in its place.
type Event = observe.Event

// Observe adds an observer. Given several times, the observers start in that order, and
// end in the reverse.
func Observe(o Observer) Option {
	return func(s *settings) {
		if o == nil {
			s.err = errs.New(ErrInvalid, "the Observer is nil")
			return
		}
		s.observers = append(s.observers, o)
	}
}

const defaultSlowCalls = 200 * time.Millisecond

// Logger logs slow calls (see [SlowCalls]) as warnings, transactions that ran again as
// information, and failures in the background as errors. Without it, those failures go to
// slog's default logger. No line has a key or a value.
//
// Like lines are logged at most every 10 seconds, or every minute for failures. The
// next one says how many were left out.
func Logger(l *slog.Logger) Option {
	return func(s *settings) {
		if l == nil {
			s.err = errs.New(ErrInvalid, "the Logger is nil")
		}
		s.logger = l
	}
}

// SlowCalls sets the duration from which [Logger] logs a call. The default is 200 ms.
func SlowCalls(threshold time.Duration) Option {
	return func(s *settings) {
		if threshold <= 0 {
			s.err = errs.New(ErrInvalid, "SlowCalls needs a duration above 0, not %v", threshold)
		}
		s.slowCalls = threshold
	}
}

// newHub connects a store to the observers. It returns nil if there are none.
func newHub(store stores.Store, s settings) *observe.Hub {
	hub := &observe.Hub{Observers: s.observers, Store: observe.KindOf(store)}
	if s.logger != nil {
		// It comes last, so that its handler gets the ctx that the others have made.
		hub.Logger = &observe.Logger{To: s.logger, Slow: cmp.Or(s.slowCalls, defaultSlowCalls)}
		hub.Observers = append(hub.Observers, hub.Logger)
	}
	if len(hub.Observers) == 0 {
		return nil
	}
	if cached, ok := store.(*cache.Store); ok {
		hub.Cache = cached
	}
	stores.ReportTo(store, func(a stores.Activity) {
		hub.Background(Event{Op: a.Op, Start: a.Start, Returned: a.Entries, Err: a.Err})
	})
	return hub
}

// observe runs fn as a call on the whole DB.
func (db *DB) observe(ctx context.Context, op string, fn func(context.Context) error) error {
	_, err := db.core().Observers.Do(ctx, op, "", func(ctx context.Context) (int, error) { return 0, fn(ctx) })
	return err
}

// ifDone returns n, the records of a call that is all or nothing, unless it has failed.
func ifDone(n int, err error) (int, error) {
	if err != nil {
		return 0, err
	}
	return n, nil
}

// yieldObserved is the loop over [Query.All] as a call, whose duration leaves out the loop's body.
func (q Query[T]) yieldObserved(ctx context.Context, yield func(*T, error) bool) {
	records := q.query.Collection
	_, err := records.Observe(ctx, "all", func(ctx context.Context) (n int, _ error) {
		call := records.Observers().Current(ctx)
		for p, err := range q.query.All(ctx) {
			if err != nil {
				return n, err
			}
			n++
			yielded := time.Now()
			more := yield(mem.As[T](p), nil)
			call.Exclude(yielded)
			if !more {
				break
			}
		}
		return n, nil
	})
	if err != nil {
		yield(nil, err)
	}
}
