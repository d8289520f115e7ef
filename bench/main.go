// Bench measures kvmap beside its peers, in one run and on the same data, and
// checks every result. From the repository's root:
//
//	go -C bench run .
//
// The tables go to standard output, and progress to standard error.
package main

import (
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
	// shrink divides the number of records, for a test.
	shrink   int
	progress func(section, step string)
	sections []*section
}

var defaultSchedule = schedule{rounds: 15, slice: 25 * time.Millisecond}

// workload is a section of the report that can be run.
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

func main() {
	log.SetFlags(0)
	start := time.Now()
	progress := func(section, step string) { log.Printf("%4.0fs  %s: %s", time.Since(start).Seconds(), section, step) }
	r := &run{shrink: 1, progress: progress}
	million := flag.Bool("million", false, "also run with 1,000,000 users, which takes much longer")
	servers := flag.Bool("servers", false, "run on PostgreSQL and Redis instead, which must be installed")
	chartPath := flag.String("chart", "../docs/chart.svg",
		"where a whole run at the usual pace writes its chart; empty for none")
	profile := flag.String("cpuprofile", "", "write a CPU profile, whose samples are labelled by op, to this `file`")
	flag.StringVar(&r.dir, "dir", "",
		"the `folder` for the databases, which must be on a real disk (default: the temporary folder)")
	flag.IntVar(&r.schedule.rounds, "rounds", defaultSchedule.rounds, "slices of time for each contender and operation")
	flag.DurationVar(&r.schedule.slice, "slice", defaultSchedule.slice,
		"the length of a slice; writes get three times as long")
	regexpFlag("only", "time only the operations that match this `regexp`", &r.only)
	regexpFlag("contenders", "enter only the contenders that match this `regexp`", &r.contenders)
	regexpFlag("workloads", "run only the tables whose titles match this `regexp`", &r.workloads)
	flag.Parse()

	all := append([]workload{{"100,000 users", withUsers(targetUsers)}, {"1,000 users", withUsers(1000)}}, shapeWorkloads()...)
	all = append(all, workload{"YCSB", runYCSB})
	if *million {
		all = append(all, workload{"1,000,000 users", withUsers(1_000_000)})
	}
	if *servers {
		all = serverWorkloads
	}
	if r.schedule.rounds < 1 || r.schedule.slice <= 0 {
		log.Fatal("-rounds and -slice must be above 0")
	}
	if r.only.String()+r.contenders.String() != "" || r.schedule != defaultSchedule {
		*chartPath = "" // only a whole run may replace the chart
	}
	err := profiled(*profile, func() error { return r.all(os.Stdout, all, *chartPath) })
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

// all runs the chosen workloads, and prints their tables.
func (r *run) all(out io.Writer, workloads []workload, chartPath string) error {
	fmt.Fprintf(out, "%s, %s/%s, GOMAXPROCS %d, SQLite driver %q\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), sqliteDriver)
	for _, w := range workloads {
		if !r.workloads.MatchString(w.title) {
			continue
		}
		if err := w.run(r, w.title); err != nil {
			return fmt.Errorf("%s: %w", w.title, err)
		}
		r.sections[len(r.sections)-1].print(out)
	}
	target := slices.IndexFunc(r.sections, func(s *section) bool { return s.users == targetUsers })
	if target < 0 {
		return nil
	}
	if last := r.sections[len(r.sections)-1]; last.users > targetUsers {
		printGrowth(out, r.sections[target], last)
	}
	if chartPath == "" {
		return nil
	}
	return writeChart(chartPath, r.sections[target])
}

// profiled runs work, and writes its CPU profile to path unless that is "".
func profiled(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return work()
}
