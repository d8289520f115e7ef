package bolt

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"go.etcd.io/bbolt"
)

// initialMap is the room that the memory map has for the file to grow. It is large where that costs only
// address space, since growing the map stops readers and ends snapshots. On Windows the file is as large as its map.
var initialMap = func() int64 {
	if runtime.GOOS == "windows" || strconv.IntSize == 32 {
		return smallMap
	}
	return 32 << 30
}()

const (
	smallMap = 4 << 20
	// modestMap is for a process whose address space is limited.
	modestMap = 1 << 30
)

// openMapped opens a file for writing, with as large a map as the process can spare.
func openMapped(path string) (*file, error) {
	if initialMap <= smallMap {
		return openLocked(path, bbolt.Options{InitialMmapSize: int(initialMap)})
	}
	size := initialMap
	if info, err := os.Stat(path); err == nil {
		size += 2 * info.Size()
	}
	if canSpare(size) {
		f, err := openLocked(path, bbolt.Options{InitialMmapSize: int(size)})
		if !errors.Is(err, syscall.ENOMEM) {
			return f, err
		}
	}
	return openLocked(path, bbolt.Options{InitialMmapSize: modestMap})
}
