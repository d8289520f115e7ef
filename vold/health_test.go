package vold_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/vold"
)

// reports demands the lines of vold_keys and vold_store_up, with commas between.
func (c caller) reports(want string) {
	c.Helper()
	var got []string
	for line := range strings.Lines(c.send("GET /metrics")) {
		if strings.HasPrefix(line, "vold_keys") || strings.HasPrefix(line, "vold_store_up") {
			got = append(got, strings.TrimSpace(line))
		}
	}
	if strings.Join(got, ", ") != want {
		c.Errorf("the metrics have %q, want %s", got, want)
	}
}

func TestKeysAreCountedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		c := newCaller(t, store, vold.Config{})
		c.send("PUT /?a=1&b=2")
		c.reports("vold_keys 2, vold_store_up 1")

		c.send("PUT /?c=3")
		store.ResetCalls()
		c.reports("vold_keys 2, vold_store_up 1")
		if calls := store.Calls(); len(calls) != 0 {
			t.Errorf("a second scrape made the calls %v", calls)
		}

		time.Sleep(time.Minute)
		c.reports("vold_keys 3, vold_store_up 1")
		time.Sleep(vold.DefaultLifetime)
		c.reports("vold_keys 0, vold_store_up 1")
	})
}

func TestAScrapeOutlastsAHangingStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		c := newCaller(t, store, vold.Config{})
		c.send("PUT /?a=1")

		fault := store.On().WithBookkeeping().Always().Delay(time.Hour)
		start := time.Now()
		c.reports("vold_store_up 0")
		if took := time.Since(start); took != 2*time.Second {
			t.Errorf("the scrape took %v", took)
		}
		fault.Remove()
		synctest.Wait()

		store.On(mock.Scan, mock.Count).Delay(5 * time.Second)
		c.reports("vold_store_up 1")
		time.Sleep(5 * time.Second)
		c.reports("vold_keys 1, vold_store_up 1")
	})
}
