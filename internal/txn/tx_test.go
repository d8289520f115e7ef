package txn

import (
	"fmt"
	"math/rand/v2"
	"testing"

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
