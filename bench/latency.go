package main

import (
	"math"
	"time"
)

// histogram counts latencies to within 1%, and does not allocate in a timed loop.
// A bucket's index is the top half of the latency as a float32: its exponent, and
// seven bits of its fraction.
type histogram [1 << 15]uint32

func (h *histogram) record(d time.Duration) { h[math.Float32bits(float32(max(d, 0)))>>16]++ }

// drain moves the counts of other into h.
func (h *histogram) drain(other *histogram) {
	for i, n := range other {
		h[i] += n
	}
	clear(other[:])
}

// p99 returns the latency that 99% of those recorded do not exceed, or 0 if there are none.
func (h *histogram) p99() time.Duration {
	var total, seen uint64
	for _, n := range h {
		total += uint64(n)
	}
	for i, n := range h {
		seen += uint64(n)
		if 100*seen >= 99*total {
			return time.Duration(math.Float32frombits(uint32(i) << 16))
		}
	}
	return 0
}
