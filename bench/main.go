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

// run is one run of the benchmark.
type run struct {
	dir                         string
	only, contenders, workloads *regexp.Regexp
	pace                        pace
	// shrink divides the number of records, for a test.
	shrink   int
	progress func(section, step string)
	sections []*section
}

var usualPace = pace{rounds: 15, slice: 25 * time.Millisecond}

// workload is a section of the report that can be run.
type workload struct {
	title string
	run   func(r *run, title string) error
}

func withUsers(n int) func(*run, string) error {
	return func(r *run, title string) error { return runUsers(r, title, n) }
}

// shapes returns the workloads of the other record shapes.
func shapes() []workload {
	g := newGenerator(2, 0)
	return []workload{
		{"100,000 tiny records", func(r *run, title string) error {
			return runShape(r, title, generate(100_000/r.shrink, g.tiny), batchSize, func(d *database) table[Tiny, string] { return d.tiny })
		}},
		{"20,000 wide records", func(r *run, title string) error {
			return runShape(r, title, generate(20_000/r.shrink, g.wide), batchSize, func(d *database) table[Wide, string] { return d.wide })
		}},
		{"500 large records", func(r *run, title string) error {
			return runShape(r, title, generate(500/r.shrink, g.large), 50, func(d *database) table[Large, string] { return d.large })
		}},
	}
}

func pattern(name, usage string, into **regexp.Regexp) {
	*into = regexp.MustCompile("")
	flag.Func(name, usage, func(text string) (err error) {
		*into, err = regexp.Compile(text)
		return err
	})
}

func main() {
	log.SetFlags(0)
	start := time.Now()
	r := &run{shrink: 1, progress: func(section, step string) { log.Printf("%4.0fs  %s: %s", time.Since(start).Seconds(), section, step) }}
	million := flag.Bool("million", false, "also run with 1,000,000 users, which takes much longer")
	servers := flag.Bool("servers", false, "run on PostgreSQL and Redis instead, which must be installed")
	chartPath := flag.String("chart", "../docs/chart.svg", "where a whole run at the usual pace writes its chart; empty for none")
	profile := flag.String("cpuprofile", "", "write a CPU profile, whose samples are labelled by op, to this `file`")
	flag.StringVar(&r.dir, "dir", "", "the `folder` for the databases, which must be on a real disk (default: the temporary folder)")
	flag.IntVar(&r.pace.rounds, "rounds", usualPace.rounds, "slices of time for each contender and operation")
	flag.DurationVar(&r.pace.slice, "slice", usualPace.slice, "the length of a slice; writes get three times as long")
	pattern("only", "time only the operations that match this `regexp`", &r.only)
	pattern("contenders", "enter only the contenders that match this `regexp`", &r.contenders)
	pattern("workloads", "run only the tables whose titles match this `regexp`", &r.workloads)
	flag.Parse()

	all := append([]workload{{"100,000 users", withUsers(targetUsers)}, {"1,000 users", withUsers(1000)}}, shapes()...)
	if *million {
		all = append(all, workload{"1,000,000 users", withUsers(1_000_000)})
	}
	if *servers {
		all = serverWorkloads
	}
	if r.pace.rounds < 1 || r.pace.slice <= 0 {
		log.Fatal("-rounds and -slice must be above 0")
	}
	if r.only.String()+r.contenders.String() != "" || r.pace != usualPace {
		*chartPath = ""
	}
	err := profiled(*profile, func() error { return r.all(os.Stdout, all, *chartPath) })
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func (r *run) all(out io.Writer, workloads []workload, chartPath string) error {
	fmt.Fprintf(out, "%s, %s/%s, GOMAXPROCS %d, SQLite driver %q\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), sqliteDriver)
	for _, w := range workloads {
		if !r.workloads.MatchString(w.title) {
			continue
		}
		if err := w.run(r, w.title); err != nil {
			return fmt.Errorf("%s: %w", w.title, err)
		}
		r.sections[len(r.sections)-1].print(out)
	}
	main := slices.IndexFunc(r.sections, func(s *section) bool { return s.users == targetUsers })
	if main < 0 {
		return nil
	}
	if last := r.sections[len(r.sections)-1]; last.users > targetUsers {
		printGrowth(out, r.sections[main], last)
	}
	if chartPath == "" {
		return nil
	}
	return writeChart(chartPath, r.sections[main])
}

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
