package logs_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/logs"
)

// wait gives up after a second of the bubble's clock.
func wait(t *testing.T, s *logs.Subscription) error {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	return s.Wait(ctx)
}

func TestAWakeUpIsKeptForEachFollowerOfItsLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hub logs.Hub
		followers := []*logs.Subscription{hub.Subscribe("a"), hub.Subscribe("a")}
		other := hub.Subscribe("b")
		hub.WakeAppended([]stores.Append{{Log: "c"}, {Log: "a"}})
		hub.Wake("a")
		for _, s := range followers {
			if err := wait(t, s); err != nil {
				t.Errorf("the first Wait gave %v", err)
			}
			if err := wait(t, s); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("the second Wait gave %v", err)
			}
		}
		if err := wait(t, other); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a follower of another log got %v", err)
		}
		hub.WakeAll()
		if err := wait(t, other); err != nil {
			t.Errorf("after WakeAll, Wait gave %v", err)
		}
		other.Close()
		if got := hub.Logs(); !slices.Equal(got, []string{"a"}) {
			t.Errorf("the followed logs are %q", got)
		}
	})
}

func TestOneListenerRunsWhileThereAreFollowers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		hub := logs.Hub{Listen: func(ctx context.Context) {
			if running.Add(1) > 1 {
				t.Error("two calls of Listen overlap")
			}
			<-ctx.Done()
			time.Sleep(time.Millisecond) // as when it closes a connection
			running.Add(-1)
		}}
		want := func(when string, n int32) {
			time.Sleep(time.Second)
			if got := running.Load(); got != n {
				t.Errorf("%s, %d listeners run", when, got)
			}
		}
		want("before the first follower", 0)
		first := hub.Subscribe("a")
		second := hub.Subscribe("b")
		first.Close()
		first.Close()
		want("with one follower left", 1)
		second.Close()
		third := hub.Subscribe("a")
		want("after one follower has replaced another", 1)
		third.Close()
		want("after the last follower", 0)

		last := hub.Subscribe("a")
		want("with a new follower", 1)
		hub.Close()
		if running.Load() != 0 {
			t.Error("Close did not wait for Listen")
		}
		for _, s := range []*logs.Subscription{last, hub.Subscribe("a")} {
			if err := wait(t, s); !errors.Is(err, stores.ErrClosed) {
				t.Errorf("after Close, Wait gave %v", err)
			}
			s.Close()
		}
		want("after Close", 0)
	})
}
