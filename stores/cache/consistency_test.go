package cache

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

// eachRemoval runs test for both ways to remove ada.
func eachRemoval(t *testing.T, test func(t *testing.T, s *Store, behind *mock.Store, remove func())) {
	withAda(t, 0, func(t *testing.T, s *Store, behind *mock.Store) {
		test(t, s, behind, func() { put(t, s, ada, missing) })
	})
	withAda(t, 0, func(t *testing.T, s *Store, behind *mock.Store) {
		test(t, s, behind, func() { check(t, s.DropSpace(t.Context(), ada.Space)) })
	})
}

func TestPutThenDeleteIsNeverFound(t *testing.T) {
	eachRemoval(t, func(t *testing.T, s *Store, _ *mock.Store, remove func()) {
		for i := range 500 {
			value := strconv.Itoa(i)
			put(t, s, ada, value)
			equal(t, "after put", get(t, s, ada)+get(t, s, ada), value+value)
			remove()
			equal(t, "after delete", get(t, s, ada), missing)
		}
		equal(t, "hits", s.Stats().Hits, 500)
	})
}

func TestFillThatBeganBeforeAWriteIsDiscarded(t *testing.T) {
	eachRemoval(t, func(t *testing.T, s *Store, behind *mock.Store, remove func()) {
		behind.On(mock.Get).DelayAfter(time.Second)
		var wg sync.WaitGroup
		wg.Go(func() { equal(t, "slow read", get(t, s, ada), "old") })
		synctest.Wait()
		remove()
		wg.Wait()
		equal(t, "next read", get(t, s, ada), missing)
	})
}

func TestReadsDuringAWriteFollowTheStore(t *testing.T) {
	eachRemoval(t, func(t *testing.T, s *Store, behind *mock.Store, remove func()) {
		get(t, s, ada)
		behind.On(mock.Commit, mock.DropSpace).Delay(2 * time.Second)
		behind.On(mock.Commit, mock.DropSpace).DelayAfter(2 * time.Second)
		var wg sync.WaitGroup
		wg.Go(remove)
		time.Sleep(time.Second)
		equal(t, "before the write takes effect", get(t, s, ada), "old")
		time.Sleep(2 * time.Second)
		equal(t, "before the write returns", get(t, s, ada), missing)
		wg.Wait()
		equal(t, "after the write", get(t, s, ada), missing)
	})
}

func TestCommitWithUnknownOutcomeMayArriveLate(t *testing.T) {
	withAda(t, 0, func(t *testing.T, s *Store, behind *mock.Store) {
		get(t, s, ada)
		behind.On(mock.Commit).Fail(stores.ErrUnknownOutcome)
		equal(t, "error", s.Commit(t.Context(), writing(ada, "new")), stores.ErrUnknownOutcome)
		equal(t, "before it arrives", get(t, s, ada), "old")
		put(t, behind, ada, "new")
		equal(t, "after it arrives", get(t, s, ada), "new")

		time.Sleep(unknownOutcomeWindow)
		equal(t, "later", get(t, s, ada)+get(t, s, ada), "newnew")
		equal(t, "hits", s.Stats().Hits, 1)
	})
}

// register is a key that one writer counts up in. Reads of it are linearizable
// if none gives less than a read or write that ended before it began.
type register struct {
	key  stores.Key
	seen atomic.Int64
}

func (r *register) saw(n int64) {
	for old := r.seen.Load(); n > old && !r.seen.CompareAndSwap(old, n); {
		old = r.seen.Load()
	}
}

func (r *register) read(t *testing.T, s *Store, fresh bool) {
	key := r.key
	floor := r.seen.Load()
	key.Fresh = fresh
	n, err := strconv.ParseInt(get(t, s, key), 10, 64)
	if err != nil || n < floor {
		t.Errorf("%s: read %d (error %v) after %d was seen", key.Bytes, n, err, floor)
	}
	r.saw(n)
}

func TestConcurrentReadsAreLinearizable(t *testing.T) {
	for seed, maxBytes := range []int64{ample, 3 * itemOverhead} {
		t.Run(fmt.Sprint(maxBytes, " bytes"), func(t *testing.T) {
			s := open(t, memory.New(), maxBytes, 0)
			registers := make([]register, 6)
			for i := range registers {
				registers[i].key = user(strconv.Itoa(i))
				put(t, s, registers[i].key, "0")
			}
			var wg sync.WaitGroup
			for i := range registers {
				wg.Go(func() { exercise(t, s, registers, &registers[i], rand.New(rand.NewPCG(uint64(seed), uint64(i)))) })
			}
			wg.Wait()
			if stats := s.Stats(); stats.Hits == 0 || stats.Misses == 0 {
				t.Errorf("got %+v, want both hits and misses", stats)
			}
		})
	}
}

func exercise(t *testing.T, s *Store, all []register, own *register, random *rand.Rand) {
	for step := int64(1); step <= 10_000 && !t.Failed(); step++ {
		switch n := random.IntN(10); n {
		case 0, 1:
			put(t, s, own.key, strconv.FormatInt(step, 10))
			own.saw(step)
		case 2:
			runtime.Gosched()
		default:
			all[random.IntN(len(all))].read(t, s, n == 3)
		}
	}
}

func TestCloseDuringFillsAndHits(t *testing.T) {
	for round := range uint64(20) {
		s := open(t, memory.New(), 20*itemOverhead, 0)
		keys := putUsers(t, s, 40, 1)
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				var err error
				for err == nil {
					err = s.Get(t.Context(), keys, ignore)
				}
				equal(t, "closed", errors.Is(err, stores.ErrClosed), true)
			})
		}
		for s.Stats().Misses < 40*round {
			runtime.Gosched()
		}
		check(t, s.Close())
		wg.Wait()
	}
}
