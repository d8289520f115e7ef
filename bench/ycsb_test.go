package main

import (
	"math"
	"strings"
	"testing"
	"time"
)

// careless drops updates, and the first row of a scan.
type careless struct{ userQueries }

func (careless) setBio(int64, string) error { return nil }

func (c careless) fromKey(key int64, n int) ([]*User, error) { return c.userQueries.fromKey(key+1, n) }

func TestAWrongResultEndsYCSB(t *testing.T) {
	c, err := quickRun(t).newComparison("YCSB", contenders[:1])
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = c.close() }()
	c.instances[0].open = func(dir string) (*database, error) {
		d, err := contenders[0].open(dir)
		if err != nil {
			return nil, err
		}
		d.userQueries = careless{d.userQueries}
		return d, nil
	}
	w := newYCSB(newUserWorkload(c, 300))
	if err := w.loadUsers(0); err != nil {
		t.Fatal(err)
	}
	for _, m := range []ycsbMix{{name: "updates", write: actUpdate}, {name: "scans", readShare: 1, read: actScan}} {
		if err := w.timeMix(m); err == nil || !strings.Contains(err.Error(), "wrong result") {
			t.Errorf("%s: got %v, want a wrong result", m.name, err)
		}
	}
}

func TestYCSBRequestsHaveTheirSharesAndSkew(t *testing.T) {
	const users, n = 100_000, 20_000
	for _, m := range ycsbMixes {
		var reads, rows, hottest float64
		draws := map[int32]float64{}
		for _, r := range m.requests(users, n)[0] {
			if r.offset < 0 || r.offset >= users || r.rows < 1 || r.rows > longestScan {
				t.Fatalf("%s: %+v is out of range", m.name, r)
			}
			if r.action == m.read {
				reads++
			}
			rows += float64(r.rows)
			draws[r.offset]++
			hottest = max(hottest, draws[r.offset])
		}
		wantHottest := 0.038
		if m.latest {
			wantHottest = 0.078
		}
		if math.Abs(reads/n-m.readShare) > 0.01 || math.Abs(rows/n-50.5) > 1 || math.Abs(hottest/n-wantHottest) > 0.006 {
			t.Errorf("%s: %.3f are reads, scans have %.1f rows, and the hottest key has %.3f", m.name, reads/n, rows/n, hottest/n)
		}
		if (draws[0] == hottest) != m.latest {
			t.Errorf("%s: offset 0 has %.0f draws, and the hottest %.0f", m.name, draws[0], hottest)
		}
	}
}

func TestThe99thPercentileIsWithinOnePercent(t *testing.T) {
	var h histogram
	for i := range 1000 {
		h.record(time.Duration(i+1) * time.Microsecond)
	}
	if got := h.p99(); got < 981*time.Microsecond || got > 990*time.Microsecond {
		t.Errorf("got %v, want about 990µs", got)
	}
}
