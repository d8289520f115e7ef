package observe

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
)

// The least time between two lines of one kind.
const (
	callInterval    = 10 * time.Second
	failureInterval = time.Minute
)

// Failure is an error in the background, with a message that says what follows from it.
type Failure struct {
	Message string
	Err     error
}

func (f *Failure) Error() string { return f.Message + ": " + f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Logger is the Observer that logs slow calls, retries, and failures in the background.
type Logger struct {
	// To is nil for slog's default.
	To *slog.Logger
	// Slow is the duration from which a call is slow, or 0 for none.
	Slow time.Duration

	mu    sync.Mutex
	lines map[lineKind]lineHistory
}

// lineKind has no plan, since limits and offsets would make their number unbounded.
type lineKind struct{ message, op, entity, errKind string }

type lineHistory struct {
	loggedAt   time.Time
	suppressed int
}

// Start implements [Observer].
func (*Logger) Start(ctx context.Context, _ Event) context.Context { return ctx }

// End implements [Observer].
func (l *Logger) End(ctx context.Context, e Event) {
	switch {
	case e.Background && e.Err != nil:
		failure := &Failure{Message: "work in the background failed", Err: e.Err}
		errors.As(e.Err, &failure)
		l.log(ctx, slog.LevelError, failure.Message, failureInterval, e, slog.String("error", describe(failure.Err)))
	case e.Background:
	case l.Slow > 0 && e.Duration >= l.Slow:
		l.log(ctx, slog.LevelWarn, "slow call", callInterval, e, callAttrs(e)...)
	case e.Runs > 1:
		l.log(ctx, slog.LevelInfo, "a transaction ran again", callInterval, e, callAttrs(e)...)
	}
}

// describe leaves out the text of an error about a record, which may show its key or values.
func describe(err error) string {
	var located *errs.Error
	if errors.As(err, &located) && (located.Key != nil || located.Field != "") {
		return Kind(err) + " in a record of " + located.Entity
	}
	return err.Error()
}

func callAttrs(e Event) []slog.Attr {
	attrs := []slog.Attr{
		slog.Duration("duration", e.Duration), slog.Int("scanned", e.Scanned), slog.Int("returned", e.Returned), slog.Int("runs", e.Runs),
	}
	if e.Plan != "" {
		attrs = append(attrs, slog.String("plan", e.Plan), slog.Bool("full_scan", e.FullScan))
	}
	return attrs
}

func (l *Logger) log(ctx context.Context, level slog.Level, message string, interval time.Duration, e Event, more ...slog.Attr) {
	to := cmp.Or(l.To, slog.Default())
	if !to.Enabled(ctx, level) {
		return
	}
	suppressed, due := l.admit(lineKind{message, e.Op, e.Entity, e.ErrKind}, interval)
	if !due {
		return
	}
	var attrs []slog.Attr
	for _, a := range [][2]string{{"op", e.Op}, {"entity", e.Entity}, {"store", e.Store}, {"error_kind", e.ErrKind}} {
		if a[1] != "" {
			attrs = append(attrs, slog.String(a[0], a[1]))
		}
	}
	attrs = append(attrs, more...)
	if suppressed > 0 {
		attrs = append(attrs, slog.Int("suppressed", suppressed))
	}
	to.LogAttrs(ctx, level, "kvmap: "+message, attrs...)
}

// admit reports whether a line is due, and how many of its kind were left out before it.
func (l *Logger) admit(kind lineKind, interval time.Duration) (suppressed int, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	history, known := l.lines[kind]
	if known && time.Since(history.loggedAt) < interval {
		history.suppressed++
		l.lines[kind] = history
		return 0, false
	}
	if l.lines == nil {
		l.lines = map[lineKind]lineHistory{}
	}
	l.lines[kind] = lineHistory{loggedAt: time.Now()}
	return history.suppressed, true
}
