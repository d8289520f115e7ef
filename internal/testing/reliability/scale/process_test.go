package scale

import (
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"
)

const mib = 1 << 20

// liveHeap returns the bytes that the heap holds. It collects twice, to empty the pools.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	return lastMarked()
}

// lastMarked returns the bytes that the latest collection found live.
func lastMarked() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// procNumber returns the nth number after a label in a file of /proc/self. It is
// 0 outside Linux.
func procNumber(file, label string, nth int) int64 {
	text, _ := os.ReadFile("/proc/self/" + file)
	_, roundPause, found := strings.Cut(string(text), label)
	if !found {
		return 0
	}
	n, _ := strconv.ParseInt(strings.Fields(roundPause)[nth], 10, 64)
	return n
}

// anonymous returns the resident memory that no file backs. It takes in what an
// engine allocates outside the Go heap, and leaves out bbolt's map of its file.
func anonymous() int64 { return procNumber("status", "RssAnon:", 0) << 10 }

func cpuTime() time.Duration {
	const user, system, tick = 11, 12, 10 * time.Millisecond
	return time.Duration(procNumber("stat", ") ", user)+procNumber("stat", ") ", system)) * tick
}
