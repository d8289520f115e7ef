package txn

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

func TestALargeRunKeepsItsKeysApart(t *testing.T) {
	ctx := t.Context()
	store := memory.New()
	type address struct{ space, key string }
	want := map[address]string{}
	random := rand.New(rand.NewPCG(1, 1))
	err := NewRunner(store, nil).Run(ctx, func(tx *Tx) error {
		for i := range 5000 {
			at := address{space: fmt.Sprint("s", random.IntN(8)), key: fmt.Sprint(random.IntN(400))}
			e, _, err := tx.GetOne(ctx, at.space, []byte(at.key))
			if err != nil {
				return err
			}
			if string(e.Value) != want[at] {
				t.Fatalf("step %d: %v has %q, want %q", i, at, e.Value, want[at])
			}
			want[at] = fmt.Sprint(i)
			tx.Put(at.space, []byte(at.key), []byte(want[at]), 0)
		}
		if b, _ := tx.batch(true); len(b.Writes) != len(want) {
			t.Errorf("the commit has %d writes for %d keys", len(b.Writes), len(want))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestARunThatHasEndedCannotDisturbALaterOne(t *testing.T) {
	ctx := t.Context()
	store := memory.New()
	runner := NewRunner(store, nil)
	var ended *Tx
	err := runner.Run(ctx, func(tx *Tx) error {
		ended = tx
		tx.Put("s", []byte("first"), nil, 0)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	err = runner.Run(ctx, func(tx *Tx) error {
		tx.Put("s", []byte("second"), nil, 0)
		ended.rollBack(0, false)
		ended.Put("s", []byte("late"), nil, 0)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if n, err := store.Count(ctx, stores.Range{Space: "s"}); n != 2 || err != nil {
		t.Fatalf("the store has %d keys, want 2 (%v)", n, err)
	}
}

// slowCommits is a store whose commits take a millisecond, and are counted.
type slowCommits struct {
	stores.Store
	commits atomic.Int64
}

func (s *slowCommits) Commit(ctx context.Context, b *stores.Batch) error {
	s.commits.Add(1)
	time.Sleep(time.Millisecond)
	return s.Store.Commit(ctx, b)
}

func TestWritersOfOneKeySendNoCommitThatMustFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const writers, each = 16, 20
		ctx := t.Context()
		store := &slowCommits{Store: memory.New()}
		runner := NewRunner(store, nil)
		var runs atomic.Int64
		lengthen := func(tx *Tx) error {
			runs.Add(1)
			e, _, err := tx.GetOne(ctx, "s", []byte("k"))
			time.Sleep(time.Microsecond) // lets the next in the queue begin its turn
			tx.Put("s", []byte("k"), append(e.Value, 'x'), 0)
			return err
		}
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				for range each {
					if err := runner.Run(ctx, lengthen); err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()

		// Only in the beginning, before there is a queue, does the store refuse any.
		if got, most := store.commits.Load(), int64(writers*(each+3)); got > most {
			t.Errorf("%d commits, want at most %d", got, most)
		}
		if got, most := runs.Load(), int64(writers*(2*each+3)); got > most {
			t.Errorf("%d runs, want at most %d", got, most)
		}
		length := 0
		err := store.Get(ctx, []stores.Key{{Space: "s", Bytes: []byte("k")}}, func(_ int, e stores.Entry) error {
			length = len(e.Value)
			return nil
		})
		if length != writers*each || err != nil {
			t.Errorf("%d of %d writes are stored (%v)", length, writers*each, err)
		}
	})
}
