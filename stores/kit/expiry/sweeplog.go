package expiry

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// logInterval is the least time between two lines of one SweepLog.
const logInterval = time.Minute

// SweepLog logs the failures of a sweep, the background task that deletes expired
// entries and so has no caller to return an error to. It writes to the default
// logger of [log/slog]: once for a failure that lasts, and at most once a minute.
//
// The zero value is ready to use, by one goroutine at a time.
type SweepLog struct {
	// Background may be nil. If it has a receiver, that gets every failure instead.
	Background *stores.Background

	lasting  string // the text of the last failure logged, until a sweep succeeds
	loggedAt time.Time
}

// Report takes the outcome of each sweep, with a nil error for a success. An error
// is ignored if it is only the end of ctx. The attributes say which store or space
// was swept.
func (l *SweepLog) Report(ctx context.Context, err error, attrs ...slog.Attr) {
	if err == nil {
		l.lasting = ""
		return
	}
	if errors.Is(err, ctx.Err()) {
		return
	}
	if l.Background.HasReceiver() {
		l.Background.Fail("sweep", "expired entries could not be deleted", err)
		return
	}
	if err.Error() == l.lasting || time.Since(l.loggedAt) < logInterval {
		return
	}
	l.lasting = err.Error()
	l.loggedAt = time.Now()
	attrs = append(slices.Clip(attrs), slog.Any("error", err))
	slog.LogAttrs(ctx, slog.LevelError, "kvmap: expired entries could not be deleted", attrs...)
}
