package expiry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores/kit/expiry"
)

func TestAFailureIsLoggedOnceWhileItLastsAndAtMostOnceAMinute(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // where slog's default logger writes
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		full := errors.New("full")
		down := errors.New("down")
		var sweeps expiry.SweepLog
		for i, step := range []struct {
			wait time.Duration
			err  error
			want string
		}{
			{0, fmt.Errorf("sweep: %w", ctx.Err()), ""},
			{0, full, "space=users error=full\n"},
			{time.Hour, full, ""},
			{0, down, "space=users error=down\n"},
			{time.Second, full, ""},
			{time.Minute, full, "space=users error=full\n"},
			{time.Minute, nil, ""},
			{0, full, "space=users error=full\n"},
		} {
			logged.Reset()
			time.Sleep(step.wait)
			sweeps.Report(ctx, step.err, slog.String("space", "users"))
			if _, got, _ := strings.Cut(logged.String(), "could not be deleted "); got != step.want {
				t.Errorf("step %d logged %q, want %q", i, logged.String(), step.want)
			}
		}
	})
}
