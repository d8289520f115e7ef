package crash_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/reliability/crash"
)

// In namespaces of its own, any user may mount a tmpfs, and nobody else sees it.
var ownMounts = &syscall.SysProcAttr{
	Unshareflags: syscall.CLONE_NEWNS,
	Cloneflags:   syscall.CLONE_NEWUSER,
	UidMappings:  []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
}

// smallDisk is a tmpfs with a directory for the store, and a file that can take up the rest.
type smallDisk struct {
	dir    string
	filler *os.File
}

func mountSmallDisk(t *testing.T) smallDisk {
	root := t.TempDir()
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, "size=16m"); err != nil {
		unsupported(t, "to mount a tmpfs", err)
	}
	filler, err := os.Create(filepath.Join(root, "filler"))
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(filler.Close(), syscall.Unmount(root, 0))) })
	return smallDisk{filepath.Join(root, "data"), filler}
}

// fill leaves at most so many bytes free.
func (d smallDisk) fill(room int64) error {
	size := int64(0)
	for step := int64(1 << 20); step >= 4096; {
		switch err := syscall.Fallocate(int(d.filler.Fd()), 0, size, step); {
		case err == nil:
			size += step
		case errors.Is(err, syscall.ENOSPC):
			step /= 16
		case !errors.Is(err, syscall.EINTR):
			return err
		}
	}
	return d.filler.Truncate(size - room)
}

func (d smallDisk) free() error { return d.filler.Truncate(0) }

var saysFull = regexp.MustCompile(`no space left on device|disk is full`)

func TestAFullDiskLosesNothing(t *testing.T) {
	each(t, ownMounts, func(t *testing.T, s scenario) {
		random := crash.Random(t)
		disk := mountSmallDisk(t)
		scratch := t.TempDir()
		crash.Series(t, crash.Rounds(3, 200), func(t *testing.T, log *crash.Log) crash.Outcome {
			if log.IsNew() {
				empty(t, disk.dir)
			}
			at := crash.PickPoint(random, log, 1, 20)
			room := random.Int64N(4) * random.Int64N(32<<10)
			// Pebble takes no write after an error until it is opened again.
			carryOn := s.engine != "pebble" && random.IntN(2) == 0
			o := crash.Outcome{Log: log, InterruptedAt: s.runOutOfRoom(t, disk, log, at, room, carryOn)}
			var err error
			if o.Midway, err = s.checkCopy(t, disk.dir, scratch, log); err != nil {
				t.Fatalf("the disk filled while %s: %v", o.InterruptedAt, err)
			}
			return o
		})
	})
}

// runOutOfRoom returns the stage at which the disk filled, if the run then failed.
// With carryOn it makes room, and the work must succeed on the store that is still
// open. Otherwise the store is closed and tried again on the full disk, and the
// next round finds room.
func (s scenario) runOutOfRoom(t *testing.T, disk smallDisk, log *crash.Log, at *crash.Point, room int64, carryOn bool) (hit crash.Kind) {
	var filled crash.Kind
	failed := func(err error) {
		hit = filled
		if filled == "" || !saysFull.MatchString(err.Error()) {
			t.Fatalf("with the disk filled at %q: %v", filled, err)
		}
	}
	err := s.Run(t.Context(), s.url(disk.dir), func(e crash.Event) {
		log.Add(e)
		if e.IsStep() && at.Reached(log) {
			filled = log.Stage()
			if err := disk.fill(room); err != nil {
				t.Error(err)
			}
		}
	}, func(err error) bool {
		if carryOn {
			failed(err)
			must(t, disk.free())
			filled = ""
		}
		return carryOn
	})
	if err != nil {
		failed(err)
		if err := s.Run(t.Context(), s.url(disk.dir), log.Add, nil); err != nil {
			failed(err)
		}
	}
	must(t, disk.free())
	return hit
}
