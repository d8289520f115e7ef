package stores

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/internal/observe"
)

// Activity is a piece of work that a store has done in the background.
type Activity struct {
	// Op is a fixed word, such as "sweep" or "checkpoint".
	Op string
	// Start is when the work began, or zero.
	Start time.Time
	// Entries is how many it handled, if that is known.
	Entries int
	// Err is nil for a success. It is logged, so it must show no key, value or password.
	Err error
}

// Reporter is a [Store] that works in the background. A store that wraps another must
// pass the call on, with [ReportTo].
type Reporter interface {
	// ReportTo gives later activities to receive, which does not call the store.
	ReportTo(receive func(Activity))
}

// ReportTo sets the receiver of a store that is a [Reporter]. For any other it does nothing.
func ReportTo(s Store, receive func(Activity)) {
	if reporter, ok := s.(Reporter); ok {
		reporter.ReportTo(receive)
	}
}

// Background implements [Reporter] for a driver. Until it has a receiver, it logs failures to
// the default logger of [log/slog], each kind at most once a minute. The zero value is ready
// to use, and safe for concurrent use.
type Background struct {
	receive  atomic.Pointer[func(Activity)]
	fallback observe.Logger
}

// ReportTo implements [Reporter].
func (b *Background) ReportTo(receive func(Activity)) { b.receive.Store(&receive) }

// HasReceiver reports whether ReportTo was called. A nil Background has none.
func (b *Background) HasReceiver() bool { return b != nil && b.receive.Load() != nil }

// Report passes an activity on. A nil Background logs each failure.
func (b *Background) Report(a Activity) {
	if b == nil {
		b = new(Background)
	}
	if receive := b.receive.Load(); receive != nil {
		(*receive)(a)
		return
	}
	b.fallback.End(context.Background(), observe.Event{Op: a.Op, Background: true, ErrKind: observe.Kind(a.Err), Err: a.Err})
}

// Fail reports an error, unless it is nil, with a fixed message that says what follows from it.
func (b *Background) Fail(op, message string, err error) {
	if err != nil {
		b.Report(Activity{Op: op, Err: &observe.Failure{Message: message, Err: err}})
	}
}
