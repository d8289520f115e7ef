package bolt

import (
	"math"
	"syscall"
)

// canSpare reports whether a map of that size leaves the process plenty of address space.
// That the map itself fits is too little: Go ends a program whose heap cannot grow.
func canSpare(size int64) bool {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil || limit.Cur != math.MaxUint64 {
		return false
	}
	// Some kernels give a process only 512 GiB, and enough open stores fill any space.
	const margin = 4
	probe, err := syscall.Mmap(-1, 0, int(margin*size), syscall.PROT_NONE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	return err == nil && syscall.Munmap(probe) == nil
}
