package scalesuite

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	_ "github.com/kvmap/kvmap/stores/mongodb"
)

var shardCounts = flag.String("shards", "", "count on clusters of these `sizes`, such as 1,2,4, with more calls (default: a few calls on two shards)")

// tally is the cost of each round of an operation, in which each caller makes one call.
type tally struct {
	rounds  []cost
	callers int
	reruns  int64
}

// count leaves out the first rounds, in which a process makes its slots and reads the catalog.
func count(t *testing.T, m *meter, s *shop, op operation, rounds int) tally {
	const warmUp = 2
	result := tally{callers: max(op.callers, 1)}
	s.reruns.Store(0)
	for n := range warmUp + rounds {
		spent := m.measure(func() error { return op.round(t.Context(), s, n) })
		result.rounds = append(result.rounds, spent)
	}
	result.rounds = result.rounds[warmUp:]
	result.reruns = s.reruns.Load()
	return result
}

// sorted returns one figure of every round, in order.
func (t tally) sorted(figure func(cost) int) []int {
	var figures []int
	for _, c := range t.rounds {
		figures = append(figures, figure(c))
	}
	slices.Sort(figures)
	return figures
}

// requests returns the median and the least for a call. Renewals of leases add to some rounds.
func (t tally) requests() (median, least float64) {
	all := t.sorted(func(c cost) int { return c.requests })
	return float64(all[len(all)/2]) / float64(t.callers), float64(all[0]) / float64(t.callers)
}

func (t tally) shards() []int { return t.sorted(func(c cost) int { return c.shards }) }

func (t tally) writeConflicts() (total int) {
	for _, c := range t.rounds {
		total += c.writeConflicts
	}
	return total
}

func (t tally) String() string {
	median, _ := t.requests()
	shards := t.shards()
	return fmt.Sprintf("%.3g | %d, %d, %d | %d | %d", median, shards[0], shards[len(shards)/2], shards[len(shards)-1], t.reruns, t.writeConflicts())
}

func (op operation) check(t *testing.T, got tally) {
	if _, least := got.requests(); op.requests > 0 && least != float64(op.requests) {
		t.Errorf("%s takes %v requests, want %d", op.name, least, op.requests)
	}
	shards := got.shards()
	if shards[0] == 0 {
		t.Errorf("%s touches no shard, so the meter misses some of its work", op.name)
	}
	if op.oneShard && shards[len(shards)/2] != 1 {
		t.Errorf("%s touches %v shards, want 1", op.name, shards)
	}
	if got.reruns > 0 || (got.writeConflicts() > 0 && !op.checksRange) {
		t.Errorf("%s had %d reruns and %d write conflicts", op.name, got.reruns, got.writeConflicts())
	}
}

func countOn(t *testing.T, shards, rounds int) {
	cluster := servertest.NewMongo(t, servertest.MongoConfig{Shards: shards})
	m := newMeter(t, cluster)
	s := openShop(t, cluster.URL())
	table := "\n| operation | requests | shards: least, median, most | reruns | write conflicts |\n|---|---|---|---|---|\n"
	for _, op := range operations {
		got := count(t, m, s, op, rounds)
		op.check(t, got)
		table += fmt.Sprintf("| %s | %s |\n", op.name, got)
	}
	t.Log(table)
}

func TestRequestsShardsAndConflictsOfEachOperation(t *testing.T) {
	if *shardCounts == "" {
		countOn(t, 2, 3)
		return
	}
	for size := range strings.SplitSeq(*shardCounts, ",") {
		shards, err := strconv.Atoi(size)
		if err != nil || shards < 1 {
			t.Fatalf("-shards has %q, which is not a number of shards", size)
		}
		t.Run(size, func(t *testing.T) { countOn(t, shards, 15) })
	}
}
