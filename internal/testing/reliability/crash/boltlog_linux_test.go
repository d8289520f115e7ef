//go:build amd64 || arm64

package crash_test

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/kvmap/kvmap/internal/testing/reliability/crash"
)

const storeName, logSuffix = "store", "-kvmap-log"

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// fault is what happens at a chosen system call. Each ends in a crash, at once or some calls later.
type fault struct {
	name string
	// errno is what calls fail with, if they do. EIO is for syncs, and ENOSPC for any call.
	errno syscall.Errno
	// keepsMemory says that the process dies and the machine does not.
	keepsMemory bool
}

var (
	killed = fault{name: "kill", keepsMemory: true}
	faults = []fault{killed, {name: "cut"}, {name: "full", errno: syscall.ENOSPC}, {name: "sync", errno: syscall.EIO}}
)

// aimedDisk starts a fault at a call of one phase.
type aimedDisk struct {
	*simulatedDisk
	fault
	random *rand.Rand
	ledger *ledger
	finder *phaseFinder
	image  string
	// beforeCall, unless it is nil, runs at each call until the crash.
	beforeCall func()

	target phase
	// skip counts the calls of the phase that pass first. Then so many calls fail, and so many more precede the crash.
	skip, failures, callsBeforeCrash int

	hit     bool
	crashed atomic.Bool
	// The image must have from promised to possible commits.
	promised, possible int64
	err                error
}

func (d *aimedDisk) decide(c seccompRequest) syscall.Errno {
	descriptor := fmt.Sprint("/proc/self/fd/", c.args[0])
	path, _ := os.Readlink(descriptor)
	if d.crashed.Load() || !strings.HasPrefix(path, d.dir) {
		return 0
	}
	if d.beforeCall != nil {
		d.beforeCall()
	}
	isSync := c.number == syscall.SYS_FSYNC || c.number == syscall.SYS_FDATASYNC
	canFail := isSync || d.errno != syscall.EIO
	if !d.hit && d.finder.of(c, path) == d.target && canFail {
		d.hit = d.skip == 0
		d.skip--
	}
	fails := d.hit && d.step(canFail)
	f, err := d.file(descriptor)
	switch {
	case err != nil:
	case f == nil && !fails:
		err = d.syncNames()
	case f != nil && isSync:
		err = f.sync(!fails)
	case c.number == syscall.SYS_PWRITE64 && !fails:
		f.write(int(c.args[3]), int(c.args[2]))
	}
	d.err = errors.Join(d.err, err)
	if fails {
		return d.errno
	}
	return 0
}

// step comes before each call from the chosen one on, and reports whether that is to fail.
func (d *aimedDisk) step(canFail bool) (fails bool) {
	switch {
	case d.failures > 0 && canFail:
		d.failures--
		return true
	case d.failures > 0:
	case d.callsBeforeCrash > 0:
		d.callsBeforeCrash--
	default:
		d.crash()
	}
	return false
}

func (d *aimedDisk) crash() {
	if d.crashed.Swap(true) {
		return
	}
	d.promised = d.ledger.promised.Load()
	d.possible = d.ledger.possible.Load()
	if d.keepsMemory {
		d.err = errors.Join(d.err, d.cut(d.image, 100, d.random))
		return
	}
	d.err = errors.Join(d.err, d.cut(d.image, crash.SurvivingPercent(d.random), d.random))
}

// logRig crashes one store again and again. Each round starts from what the last one left.
type logRig struct {
	current             currentDisk
	random              *rand.Rand
	dir, image, scratch string
	count               int64 // of the commits in dir
	promised            int64 // how many of those were acknowledged or read
	beforeCall          func()
}

func newLogRig(t *testing.T) *logRig {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	r := &logRig{random: crash.Random(t), dir: filepath.Join(root, "a"), image: filepath.Join(root, "b"), scratch: t.TempDir()}
	empty(t, r.dir)
	_, err = countAt(t.Context(), filepath.Join(r.dir, storeName), false)
	must(t, err)
	intercept(t, r.current.decide, syscall.SYS_PWRITE64, syscall.SYS_FTRUNCATE, syscall.SYS_FSYNC, syscall.SYS_FDATASYNC)
	return r
}

// plan picks the work and the moment of a round.
func (r *logRig) plan(d *aimedDisk) ledgerPlan {
	plan := ledgerPlan{commits: 40, ending: r.random.Int()}
	d.skip = r.random.IntN(1 << r.random.IntN(6))
	switch d.target {
	case growing:
		plan.bulkyAt = 6 + r.random.IntN(8)
		plan.commits = plan.bulkyAt + 4
		d.skip %= 2
	case starting, flushing:
		plan.commits = 6 + r.random.IntN(8)
		d.skip %= 8
	}
	if d.errno != 0 {
		d.failures = []int{1, 1, 2, 3, math.MaxInt, math.MaxInt}[r.random.IntN(6)]
		d.callsBeforeCrash = r.random.IntN(1 << r.random.IntN(7))
	}
	return plan
}

// round reports whether the fault hit the phase. It checks what the crash left either way.
func (r *logRig) round(t *testing.T, f fault, target phase) (hit bool) {
	empty(t, r.image)
	disk, err := newSimulatedDisk(r.dir)
	must(t, errors.Join(err, disk.syncNames()))
	d := &aimedDisk{simulatedDisk: disk, fault: f, random: r.random, ledger: new(ledger), finder: newPhaseFinder(), image: r.image, target: target}
	d.beforeCall = r.beforeCall
	d.ledger.promised.Store(r.count)
	d.ledger.possible.Store(r.count)
	plan := r.plan(d)
	what := fmt.Sprintf("%s at call %d of %s, %d failures, %d more calls, %+v", f.name, d.skip, target, d.failures, d.callsBeforeCrash, plan)

	r.work(t, d, plan, what)
	r.dir, r.image = r.image, r.dir
	r.promised = d.promised
	r.count = r.check(t, what)
	if r.count < d.promised || r.count > d.possible {
		t.Fatalf("%s: the store has %d commits, want %d to %d", what, r.count, d.promised, d.possible)
	}
	return d.hit
}

// work runs the plan. After a failure, half of the time, the disk recovers and the store is opened again before the crash.
func (r *logRig) work(t *testing.T, d *aimedDisk, plan ledgerPlan, what string) {
	path := filepath.Join(r.dir, storeName)
	reopen := r.random.IntN(2) == 0
	r.current.locked(func() { r.current.disk = d })
	err := d.ledger.run(t.Context(), path, plan, d.crashed.Load)
	isWrong := errors.Is(err, errLost) || errors.Is(err, errRevived) || errors.Is(err, errHalfApplied)
	if isWrong || err != nil && !errors.Is(err, d.errno) {
		t.Fatalf("%s: %v", what, err)
	}
	if err != nil && reopen {
		r.current.locked(func() { d.failures = 0 })
		if err := d.ledger.run(t.Context(), path, ledgerPlan{commits: 8}, d.crashed.Load); err != nil {
			t.Fatalf("%s: on a sound disk again: %v", what, err)
		}
	}
	r.current.locked(func() {
		d.crash()
		r.current.disk = nil
	})
	must(t, errors.Join(d.err, d.close()))
}

// check returns the count of commits, on which a reader, a writer and the file that the writer leaves must agree.
func (r *logRig) check(t *testing.T, what string) int64 {
	empty(t, r.scratch)
	must(t, os.CopyFS(r.scratch, os.DirFS(r.dir)))
	path := filepath.Join(r.scratch, storeName)
	read, readErr := countAt(t.Context(), path, true)
	recovered, writeErr := countAt(t.Context(), path, false)
	if err := os.Remove(path + logSuffix); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s: Close left a log (%v)", what, errors.Join(err, readErr, writeErr))
	}
	alone, aloneErr := countAt(t.Context(), path, true)
	if err := errors.Join(readErr, writeErr, aloneErr); err != nil || read != recovered || read != alone {
		t.Fatalf("%s: %d commits read-only, %d after recovery and %d after Close: %v", what, read, recovered, alone, err)
	}
	return read
}

// aim repeats rounds until one hits the phase, and returns how many it took.
func (r *logRig) aim(t *testing.T, f fault, target phase) (rounds int) {
	for rounds < 200 {
		if target == recovering && !exists(filepath.Join(r.dir, storeName+logSuffix)) {
			rounds += r.aim(t, killed, []phase{appending, laterStep}[r.random.IntN(2)])
		}
		rounds++
		if r.round(t, f, target) {
			return rounds
		}
	}
	t.Fatalf("no %s hit %s in %d rounds", f.name, target, rounds)
	return rounds
}

func TestBoltLosesNothingInAnyPhaseOfItsLog(t *testing.T) {
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			isolate(t, nil, func() {
				r := newLogRig(t)
				synctest.Test(t, func(t *testing.T) { r.sweep(t, f) })
			})
		})
	}
}

func (r *logRig) sweep(t *testing.T, f fault) {
	times := crash.Rounds(3, 100)
	if testing.Short() {
		times = 1
	}
	rounds := 0
	for range times {
		for _, target := range phases {
			rounds += r.aim(t, f, target)
		}
		rounds += r.aim(t, f, recovering) // of what a crash in recovery left
	}
	t.Logf("rounds %d: %d hit each of %d phases, and %d more hit recovery again", rounds, times, len(phases), times)
}
