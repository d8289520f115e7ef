package mapper

import (
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/observe"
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
