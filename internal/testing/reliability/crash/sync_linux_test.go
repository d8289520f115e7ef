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
	*platter
	random *rand.Rand
	log    *crash.Log
	at     *crash.Aim
	// failures is how many syncs are still to fail, and grace how many then pass before the cut.
	failures, grace int
	// image takes what the cut leaves.
	image string

	hit crash.Kind
	// told is the log as it was at the cut.
	told *crash.Log
	err  error
}

func (d *failingDisk) decide(c call) syscall.Errno {
	descriptor := fmt.Sprint("/proc/self/fd/", c.args[0])
	if path, _ := os.Readlink(descriptor); d.told != nil || !strings.HasPrefix(path, d.dir) {
		return 0
	}
	f, err := d.file(descriptor)
	d.err = errors.Join(d.err, err)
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
	if d.hit == "" && d.at.Comes(d.log) {
		d.hit = d.log.Stage()
	}
	switch {
	case d.hit == "":
	case d.failures > 0:
		d.failures--
		return true
	case d.grace > 0:
		d.grace--
	default:
		d.losePower()
	}
	return false
}

func (d *failingDisk) losePower() {
	if d.told == nil {
		d.told = d.log.During(func() { d.err = errors.Join(d.err, d.cut(d.image, crash.Survival(d.random), d.random)) })
	}
}

// bay holds the disk of the round under way.
type bay struct {
	mu   sync.Mutex
	disk *failingDisk
}

func (b *bay) locked(fn func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fn()
}

func (b *bay) decide(c call) (errno syscall.Errno) {
	b.locked(func() {
		if b.disk != nil {
			errno = b.disk.decide(c)
		}
	})
	return errno
}

// run works on a failing disk, with up to two more tries on the open store. If it
// fails, the disk mends and the store is opened again, with what is still in memory.
func (b *bay) run(t *testing.T, s subject, d *failingDisk) {
	tries := d.random.IntN(3)
	failing := d.failures > 0
	b.locked(func() { b.disk = d })
	err := s.Run(t.Context(), s.url(d.dir), d.log.Add, func(error) bool { tries--; return tries >= 0 })
	b.locked(func() {
		d.failures = 0
		failing = failing && d.hit != ""
	})
	if err != nil && failing {
		err = s.Run(t.Context(), s.url(d.dir), d.log.Add, nil)
	}
	b.locked(func() { d.losePower(); b.disk = nil })
	must(t, errors.Join(err, d.err, d.close()))
}

func TestAPowerCutLosesNothing(t *testing.T) {
	each(t, nil, func(t *testing.T, s subject) {
		cutPower(t, s, crash.Rounds(2, 100), func(*failingDisk) {})
	})
}

// A write that was acknowledged on a failed sync, or on top of one, is missing after the cut.
func TestAFailedSyncLosesNothing(t *testing.T) {
	each(t, nil, func(t *testing.T, s subject) {
		cutPower(t, s, crash.Rounds(4, 300), func(d *failingDisk) {
			d.failures = []int{1, 1, 2, math.MaxInt}[d.random.IntN(4)]
			d.grace = d.random.IntN(1 << d.random.IntN(7))
		})
	})
}

func cutPower(t *testing.T, s subject, rounds int, plan func(*failingDisk)) {
	var b bay
	intercept(t, b.decide, syscall.SYS_PWRITE64, syscall.SYS_FSYNC, syscall.SYS_FDATASYNC)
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
		p, err := newPlatter(dir)
		must(t, err)
		d := &failingDisk{platter: p, random: random, log: log, at: crash.TakeAim(random, log, 12, 30), image: image}
		plan(d)
		what := fmt.Sprintf("%d failed syncs and %d good ones", d.failures, d.grace)
		b.run(t, s, d)
		dir, image = image, dir
		midway, err := s.checkCopy(t, dir, scratch, d.told)
		if err != nil {
			t.Fatalf("a cut while %s, after %s from %s on: %v", d.told.Stage(), what, d.hit, err)
		}
		return crash.Outcome{Log: d.told, Hit: d.hit, Midway: midway}
	})
}
