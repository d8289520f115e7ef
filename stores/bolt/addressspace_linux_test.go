package bolt_test

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"
)

const gib = 1 << 30

// mappedBytes returns how much address space the process uses.
func mappedBytes(t *testing.T) uint64 {
	statm, err := os.ReadFile("/proc/self/statm")
	must(t, err)
	var pages uint64
	_, err = fmt.Sscan(string(statm), &pages)
	must(t, err)
	return pages * uint64(os.Getpagesize())
}

func TestOpenLeavesLimitedAddressSpaceToTheProgram(t *testing.T) {
	if strconv.IntSize == 32 {
		t.Skip("the map is always small")
	}
	// The large map does not fit in the first, and only just fits in the second.
	for _, room := range []uint64{4, 34} {
		t.Run(fmt.Sprint(room, " GiB"), func(t *testing.T) {
			var usual syscall.Rlimit
			must(t, syscall.Getrlimit(syscall.RLIMIT_AS, &usual))
			before := mappedBytes(t)
			must(t, syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: min(before+room*gib, usual.Max), Max: usual.Max}))
			defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_AS, &usual)) }()

			s := open(t, tempPath(t))
			must(t, s.Commit(t.Context(), entries(0, 100)))
			wantCount(t, s, 100)
			if after := mappedBytes(t); after > before+2*gib {
				t.Errorf("the store took %d GiB of address space, want 1", (after-before)/gib)
			}
		})
	}
}

func TestOpenMapsRoomToGrow(t *testing.T) {
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_AS, &limit))
	if strconv.IntSize == 32 || limit.Cur != ^uint64(0) {
		t.Skip("address space is limited")
	}
	before := mappedBytes(t)
	open(t, tempPath(t))
	if after := mappedBytes(t); after < before+31*gib || after > before+35*gib {
		t.Errorf("the address space in use went from %d to %d GiB, want about 32 more", before/gib, after/gib)
	}
}
