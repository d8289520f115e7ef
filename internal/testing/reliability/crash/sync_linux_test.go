//go:build amd64 || arm64

package crash_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/reliability/crash"
)

// failingDisk fails some syncs in a row, and loses power a few syncs later.
type failingDisk struct {
	*simulatedDisk
	random *rand.Rand
	log    *crash.Log
	at     *crash.Point
	// failures is how many syncs are still to fail, and syncsBeforeCut how many then pass.
	failures, syncsBeforeCut int
	// image takes what the cut leaves.
	image string

	hit crash.Kind
	// logAtCut is the log as it was at the cut.
	logAtCut *crash.Log
	err      error
}

func (d *failingDisk) decide(c seccompRequest) syscall.Errno {
	descriptor := fmt.Sprint("/proc/self/fd/", c.args[0])
	if path, _ := os.Readlink(descriptor); d.logAtCut != nil || !strings.HasPrefix(path, d.dir) {
		return 0
	}
	f, err := d.file(descriptor)
	d.err = errors.Join(d.err, err)
	if f == nil && d.names != nil {
		d.err = errors.Join(d.err, d.syncNames())
	}
	if f == nil {
		return 0
	}
	if c.number == syscall.SYS_PWRITE64 {
		f.write(int(c.args[3]), int(c.args[2]))
		return 0
	}
	fails := d.step()
	d.err = errors.Join(d.err, f.sync(!fails))
	if fails {
		return syscall.EIO
	}
	return 0
}

// step comes before each sync of a file, and reports whether that is to fail.
func (d *failingDisk) step() (fails bool) {
	if d.hit == "" && d.at.Reached(d.log) {
		d.hit = d.log.Stage()
	}
	switch {
	case d.hit == "":
	case d.failures > 0:
		d.failures--
		return true
	case d.syncsBeforeCut > 0:
		d.syncsBeforeCut--
	default:
		d.losePower()
	}
	return false
}

func (d *failingDisk) losePower() {
	if d.logAtCut == nil {
		d.logAtCut = d.log.SnapshotWhile(func() { d.err = errors.Join(d.err, d.cut(d.image, crash.SurvivingPercent(d.random), d.random)) })
	}
}

// currentDisk holds the disk of the round under way. The seccomp filter lasts as long as
// the process, so one handler has to serve every round.
type currentDisk struct {
	mu   sync.Mutex
	disk interface {
		decide(seccompRequest) syscall.Errno
	}
}

func (current *currentDisk) locked(fn func()) {
	current.mu.Lock()
	defer current.mu.Unlock()
	fn()
}

func (current *currentDisk) decide(c seccompRequest) (errno syscall.Errno) {
	current.locked(func() {
		if current.disk != nil {
			errno = current.disk.decide(c)
		}
	})
	return errno
}

// run works on a failing disk, with up to two more tries on the open store. If it
// fails, the disk stops failing and the store is opened again, with what is still in memory.
func (current *currentDisk) run(t *testing.T, s scenario, d *failingDisk) {
	tries := d.random.IntN(3)
	failing := d.failures > 0
	current.locked(func() { current.disk = d })
	err := s.Run(t.Context(), s.url(d.dir), d.log.Add, func(error) bool { tries--; return tries >= 0 })
	current.locked(func() {
		d.failures = 0
		failing = failing && d.hit != ""
	})
	if err != nil && failing {
		err = s.Run(t.Context(), s.url(d.dir), d.log.Add, nil)
	}
	current.locked(func() { d.losePower(); current.disk = nil })
	must(t, errors.Join(err, d.err, d.close()))
}

func TestAPowerCutLosesNothing(t *testing.T) {
	each(t, nil, func(t *testing.T, s scenario) {
		cutPower(t, s, crash.Rounds(2, 100), func(*failingDisk) {})
	})
}

// A write that was acknowledged on a failed sync, or on top of one, is missing after the cut.
func TestAFailedSyncLosesNothing(t *testing.T) {
	each(t, nil, func(t *testing.T, s scenario) {
		cutPower(t, s, crash.Rounds(4, 300), func(d *failingDisk) {
			d.failures = []int{1, 1, 2, math.MaxInt}[d.random.IntN(4)]
			d.syncsBeforeCut = d.random.IntN(1 << d.random.IntN(7))
		})
	})
}

func cutPower(t *testing.T, s scenario, rounds int, plan func(*failingDisk)) {
	var current currentDisk
	intercept(t, current.decide, syscall.SYS_PWRITE64, syscall.SYS_FSYNC, syscall.SYS_FDATASYNC)
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	random := crash.Random(t)
	dir := filepath.Join(root, "a")
	image := filepath.Join(root, "b")
	scratch := t.TempDir()
	crash.Series(t, rounds, func(t *testing.T, log *crash.Log) crash.Outcome {
		empty(t, image)
		if log.IsNew() {
			empty(t, dir)
		}
		disk, err := newSimulatedDisk(dir)
		must(t, err)
		if s.engine == "bolt" {
			must(t, disk.syncNames())
		}
		d := &failingDisk{simulatedDisk: disk, random: random, log: log, at: crash.PickPoint(random, log, 12, 30), image: image}
		plan(d)
		what := fmt.Sprintf("%d failed syncs and %d good ones", d.failures, d.syncsBeforeCut)
		current.run(t, s, d)
		dir, image = image, dir
		midway, err := s.checkCopy(t, dir, scratch, d.logAtCut)
		if err != nil {
			t.Fatalf("a cut while %s, after %s from %s on: %v", d.logAtCut.Stage(), what, d.hit, err)
		}
		return crash.Outcome{Log: d.logAtCut, InterruptedAt: d.hit, Midway: midway}
	})
}
