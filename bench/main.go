// Bench measures kvmap beside its peers, in one run and on the same data, and
// checks every result. From the repository's root:
//
//	go -C bench run .
//
// The tables go to standard output. Progress, and at the end the targets that were
// missed, go to standard error. To profile one contender's row:
//
//	go -C bench run . -workloads '^100,000 users' -contenders kvmap/bolt -only unique -cpuprofile cpu.prof
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// run is one run of the benchmark: its settings, and its results so far.
type run struct {
	dir string
	// These choose, by name, the operations, contenders and workloads to run.
	only, contenders, workloads *regexp.Regexp
	schedule                    schedule
	loadLimit                   time.Duration
	withAllocs                  bool
	profile                     string // the file for the next row's CPU profile, or ""
	// shrink divides the number of records, for a test.
	shrink   int
	progress func(section, step string)
	sections []*section
}

// schedule says how long to measure each contender in a row.
type schedule struct {
	rounds int // of slices, for a read
	slice  time.Duration
	turns  int // for a write
	turn   time.Duration
}

var defaultSchedule = schedule{rounds: 15, slice: 25 * time.Millisecond, turns: 2, turn: 750 * time.Millisecond}

// workload is a part of the report that can be run.
type workload struct {
	title string
	run   func(r *run, title string) error
}

func withUsers(n int) func(*run, string) error {
	return func(r *run, title string) error { return runUsers(r, title, n) }
}

// shapeWorkloads returns the workloads for the records in shapes.go.
func shapeWorkloads() []workload {
	g := newGenerator(2, 0)
	return []workload{
		{"100,000 tiny records", func(r *run, title string) error {
			records := generate(100_000/r.shrink, g.tiny)
			return runShape(r, title, records, batchSize, func(d *database) table[Tiny, string] { return d.tiny })
		}},
		{"20,000 wide records", func(r *run, title string) error {
			records := generate(20_000/r.shrink, g.wide)
			return runShape(r, title, records, batchSize, func(d *database) table[Wide, string] { return d.wide })
		}},
		{"500 large records", func(r *run, title string) error {
			records := generate(500/r.shrink, g.large)
			return runShape(r, title, records, 50, func(d *database) table[Large, string] { return d.large })
		}},
	}
}

// regexpFlag defines a flag for a pattern, which by default matches everything.
func regexpFlag(name, usage string, into **regexp.Regexp) {
	*into = regexp.MustCompile("")
	flag.Func(name, usage, func(text string) (err error) {
		*into, err = regexp.Compile(text)
		return err
	})
}

func (r *run) defineFlags() {
	flag.StringVar(&r.dir, "dir", "",
		"the `folder` for the databases, which must be on a real disk (default: the temporary folder)")
	flag.StringVar(&r.profile, "cpuprofile", "", "write a CPU profile of the first row that is timed to this `file`")
	flag.BoolVar(&r.withAllocs, "allocs", false, "show the allocations of each operation")
	flag.IntVar(&r.schedule.rounds, "rounds", defaultSchedule.rounds, "slices of time for each contender in a read")
	flag.DurationVar(&r.schedule.slice, "slice", defaultSchedule.slice, "the length of a slice")
	flag.IntVar(&r.schedule.turns, "turns", defaultSchedule.turns, "turns for each contender in a write or in YCSB")
	flag.DurationVar(&r.schedule.turn, "turn", defaultSchedule.turn, "the length of a turn, before the store is closed")
	flag.DurationVar(&r.loadLimit, "limit", 2*time.Minute, "leave out a peer whose load, at its pace, would take longer than this")
	regexpFlag("only", "time only the rows whose name or kind matches this `regexp`; "+
		"the kinds are loading, sizes, reading, writing and YCSB", &r.only)
	regexpFlag("contenders", "enter only the contenders that match this `regexp`", &r.contenders)
	regexpFlag("workloads", "run only the workloads whose titles match this `regexp`", &r.workloads)
}

func main() {
	log.SetFlags(0)
	start := time.Now()
	progress := func(section, step string) { log.Printf("%4.0fs  %s: %s", time.Since(start).Seconds(), section, step) }
	r := &run{shrink: 1, progress: progress}
	r.defineFlags()
	million := flag.Bool("million", false, "run with 1,000,000 users instead, which takes much longer")
	servers := flag.Bool("servers", false, "run on PostgreSQL, Redis and MongoDB instead, which must be installed")
	mongodb := flag.Bool("mongodb", false, "as -servers, on MongoDB alone")
	sales := flag.Int("queries", 0, "compare shapes of query and reports with GORM's instead, on this `number` of records")
	chartPath := flag.String("chart", "../docs/chart.svg",
		"where a whole run at the usual pace writes its chart; empty for none")
	flag.Parse()

	all := append([]workload{{"100,000 users", withUsers(targetUsers)}, {"1,000 users", withUsers(1000)}}, shapeWorkloads()...)
	if *million {
		all = []workload{{"1,000,000 users", withUsers(1_000_000)}}
	}
	if *servers {
		all = slices.Concat(serverWorkloads, mongoWorkloads)
	}
	if *mongodb {
		all = mongoWorkloads
	}
	if *sales != 0 {
		all = []workload{withSales(*sales)}
		if r.schedule == defaultSchedule {
			r.schedule.rounds = salesRounds
		}
	}
	if s := r.schedule; s.rounds < 1 || s.slice <= 0 || s.turns < 1 || s.turn <= 0 {
		log.Fatal("-rounds, -slice, -turns and -turn must be above 0")
	}
	if r.only.String()+r.contenders.String() != "" || r.schedule != defaultSchedule {
		*chartPath = "" // only a whole run may replace the chart
	}
	err := r.all(os.Stdout, all, *chartPath)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
	printMisses(os.Stderr, r.sections)
}

// all runs the chosen workloads, and prints their tables.
func (r *run) all(out io.Writer, workloads []workload, chartPath string) error {
	fmt.Fprintf(out, "%s, %s/%s, GOMAXPROCS %d, SQLite driver %q\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), sqliteDriver)
	for _, w := range workloads {
		if !r.workloads.MatchString(w.title) {
			continue
		}
		printed := len(r.sections)
		err := w.run(r, w.title)
		for _, s := range r.sections[printed:] { // also after a failure, since a run is long
			s.print(out, r.withAllocs)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", w.title, err)
		}
	}
	if !slices.ContainsFunc(r.sections, func(s *section) bool { return len(s.rows) > 0 }) {
		return errors.New("-workloads and -only choose no row")
	}
	charted := slices.IndexFunc(r.sections, func(s *section) bool { return s.charted })
	if charted < 0 || chartPath == "" {
		return nil
	}
	return writeChart(chartPath, r.sections[charted])
}

// chosen reports whether the flags choose any of some operations.
func (r *run) chosen(ops ...operation) bool {
	return slices.ContainsFunc(ops, func(op operation) bool { return r.only.MatchString(op.name) || r.only.MatchString(op.kind) })
}

// profiled runs work, and writes its CPU profile if one is still wanted.
func (r *run) profiled(work func() error) error {
	if r.profile == "" {
		return work()
	}
	file, err := os.Create(r.profile)
	if err != nil {
		return err
	}
	defer file.Close()
	r.profile = ""
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return work()
}
