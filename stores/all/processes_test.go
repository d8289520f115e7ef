package all_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/kvmap/kvmap/kv"
)

// wantEachOnce demands the numbers from 1 to n, in any order.
func wantEachOnce(t *testing.T, got []int, n int) {
	t.Helper()
	slices.Sort(got)
	if len(got) != n || got[0] != 1 || got[n-1] != n || len(slices.Compact(slices.Clone(got))) != n {
		t.Errorf("got %v, want each of 1 to %d once", got, n)
	}
}

func TestOneProcessGetsEachUniqueValue(t *testing.T) {
	eachShared(t, func(t *testing.T, url string) {
		wantEachOnce(t, runWorkers(t, url, "sign up"), rounds)
		b := newBank(t, url)
		if n, err := b.users.Where().Count(t.Context()); n != rounds || err != nil {
			t.Errorf("got %d users and error %v, want %d", n, err, rounds)
		}
		b.verify(t)
	})
}

func TestTransfersBetweenProcessesKeepTheTotal(t *testing.T) {
	eachShared(t, func(t *testing.T, url string) {
		ctx := t.Context()
		b := newBank(t, url)
		for id := range int64(accounts) {
			ok(t, b.accounts.Put(ctx, &account{ID: id + 1, Balance: opening}))
		}
		seen := runWorkers(t, url, "transfer")
		last, err := b.total(ctx)
		if totals := slices.Compact(append(seen, last)); !slices.Equal(totals, []int{accounts * opening}) || err != nil {
			t.Errorf("saw the totals %v and error %v, want only %d", totals, err, accounts*opening)
		}
		if n, err := b.counters.Get(ctx, "transfers"); n != workers*rounds || err != nil {
			t.Errorf("got %d transfers and error %v, want %d", n, err, workers*rounds)
		}
		b.verify(t)
	})
}

func TestProcessesShareACounter(t *testing.T) {
	eachShared(t, func(t *testing.T, url string) { wantEachOnce(t, runWorkers(t, url, "count"), workers*rounds) })
}

func TestProcessesHoldALockOneAtATime(t *testing.T) {
	eachShared(t, func(t *testing.T, url string) {
		wantEachOnce(t, runWorkers(t, url, "count under the lock"), workers*rounds)
	})
}

func TestOneTryGetsPastAKilledHolder(t *testing.T) {
	eachShared(t, func(t *testing.T, url string) {
		t.Parallel()
		ctx := t.Context()
		holder := startWorkers(t, 1, url, "hold the lock")[0]
		token, _ := holder.next()
		if _, err := newBank(t, url).locks.TryLock(ctx, "n"); !errors.Is(err, kv.ErrLocked) {
			t.Fatalf("beside a live holder: got %v, want ErrLocked", err)
		}
		ok(t, holder.Process.Kill())
		time.Sleep(lease)

		lock, err := newBank(t, url).locks.TryLock(ctx, "n")
		ok(t, err)
		ok(t, lock.Unlock())
		if token != 1 || lock.Token() != 2 {
			t.Errorf("got the tokens %d and %d, want 1 and 2", token, lock.Token())
		}
	})
}
