package vold_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/vold"
)

func TestARecordLivesTwoMinutesFromItsLastRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCaller(t, mock.NewStore(), vold.Config{})
		c.stamped(5).send("PUT /s?k=kept&host1/k=left&stale=v")
		time.Sleep(2*time.Minute - time.Millisecond)
		c.send("POST /s?k&missing")
		c.stamped(4).send("POST /s?stale", "PUT /s?stale=w")
		c.finds("/s?...", "/s/:k=kept,left /s/:stale=v")
		time.Sleep(time.Millisecond)
		c.finds("/s?...", "/s/:k=kept")
		time.Sleep(2 * time.Minute)
		c.send("POST /s?k")
		c.finds("/s?k", "")
	})
}

func TestTheFileAndTheHeapStopGrowingUnderAnHourOfExpiringKeys(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds to simulate the hour")
	}
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "vold.db")
		store, err := stores.Open(t.Context(), path, stores.Options{})
		ok(t, err)
		c := newCaller(t, store, vold.Config{})
		keys := numbered(200, "k%d="+fmt.Sprintf("%0200d", 0)+"&")
		run := func(d time.Duration) (file, heap int64) {
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(20 * time.Second) {
				scope := fmt.Sprintf("/s%d?", time.Now().Unix())
				c.send("PUT "+scope+keys, "GET "+scope+"k1")
			}
			info, err := os.Stat(path)
			ok(t, err)
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // empties the pools
			runtime.ReadMemStats(&stats)
			return info.Size(), int64(stats.HeapAlloc)
		}
		earlyFile, earlyHeap := run(15 * time.Minute)
		file, heap := run(45 * time.Minute) // 27,000 new keys, with 5.4 MB of values
		t.Logf("the file went from %d to %d bytes, and the heap from %d to %d", earlyFile, file, earlyHeap, heap)
		if file > earlyFile || heap > earlyHeap+256<<10 {
			t.Error("they kept growing")
		}
	})
}
