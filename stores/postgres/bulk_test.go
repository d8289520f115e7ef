package postgres_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

// bulk is enough keys for a commit to try a plain insert.
const bulk = 200

// bulkPut writes a value to the first bulk keys, in no order.
func bulkPut() *stores.Batch {
	b := &stores.Batch{}
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(bulk) {
		b.Writes = append(b.Writes, stores.Write{Space: "users", Key: key(i), Value: []byte("new")})
	}
	return b
}

// bulkInsert is bulkPut, with a check for each key that it is absent.
func bulkInsert() *stores.Batch {
	b := bulkPut()
	for _, w := range b.Writes {
		b.Checks = append(b.Checks, stores.Check{Kind: stores.Absent, Space: w.Space, Key: w.Key})
	}
	return b
}

// wantWritten checks how many keys have the value that bulkPut writes.
func wantWritten(t *testing.T, store stores.Store, want int) {
	t.Helper()
	got := 0
	must(t, store.Get(t.Context(), keys("users", bulk), func(_ int, e stores.Entry) error {
		if string(e.Value) == "new" {
			got++
		}
		return nil
	}))
	if got != want {
		t.Errorf("%d keys have the new value, want %d", got, want)
	}
}

func wantFailedCheck(t *testing.T, err error, b *stores.Batch, key []byte) {
	t.Helper()
	want := slices.IndexFunc(b.Checks, func(c stores.Check) bool { return bytes.Equal(c.Key, key) })
	if failed, ok := errors.AsType[*stores.CheckError](err); !ok || failed.Index != want {
		t.Errorf("got %v, want check %d to fail", err, want)
	}
}

func TestLargeBatchMeetsOneRow(t *testing.T) {
	for name, i := range map[string]int{"least": 0, "middle": bulk / 2, "greatest": bulk - 1} {
		withRow := func(t *testing.T, expires int64) stores.Store {
			store := open(t, server(t).URL())
			row := put("users", i, i+1)
			row.Writes[0].Expires = expires
			must(t, store.Commit(t.Context(), row))
			return store
		}
		t.Run(name+"/a put replaces it", func(t *testing.T) {
			store := withRow(t, 0)
			must(t, store.Commit(t.Context(), bulkPut()))
			wantWritten(t, store, bulk)
		})
		t.Run(name+"/a put replaces it where only the other keys are checked", func(t *testing.T) {
			store := withRow(t, 0)
			b := bulkInsert()
			b.Checks = slices.DeleteFunc(b.Checks, func(c stores.Check) bool { return bytes.Equal(c.Key, key(i)) })
			must(t, store.Commit(t.Context(), b))
			wantWritten(t, store, bulk)
		})
		t.Run(name+"/an insert fails its check", func(t *testing.T) {
			store := withRow(t, 0)
			b := bulkInsert()
			wantFailedCheck(t, store.Commit(t.Context(), b), b, key(i))
			wantWritten(t, store, 0)
		})
		t.Run(name+"/an insert replaces it once expired", func(t *testing.T) {
			store := withRow(t, 1)
			must(t, store.Commit(t.Context(), bulkInsert()))
			wantWritten(t, store, bulk)
		})
	}
}

func TestLargeBatchOfNewKeysFailsACheckThatOneIsPresent(t *testing.T) {
	store := open(t, server(t).URL())
	b := bulkInsert()
	b.Checks[7].Kind = stores.Present
	wantFailedCheck(t, store.Commit(t.Context(), b), b, b.Checks[7].Key)
	wantWritten(t, store, 0)
}

func TestOneOfConcurrentLargeInsertsSucceeds(t *testing.T) {
	store := open(t, server(t).URL())
	var succeeded atomic.Int32
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			err := store.Commit(t.Context(), bulkInsert())
			if err == nil {
				succeeded.Add(1)
			} else if !errors.Is(err, stores.ErrConflict) {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if n := succeeded.Load(); n != 1 {
		t.Errorf("%d inserts succeeded, want 1", n)
	}
}

func TestLargePutReplacesARowThatAnotherProgramAddsMeanwhile(t *testing.T) {
	ctx := t.Context()
	pool := newPool(t, "")
	store := borrow(t, pool, "bypassed")
	must(t, store.Commit(ctx, put("users", bulk, bulk+1)))
	other, err := pool.Begin(ctx)
	must(t, err)
	_, err = other.Exec(ctx, "INSERT INTO kvmap_bypassed.users VALUES ($1, 'other', 0)", key(5))
	must(t, err)
	done := make(chan error, 1)
	go func() { done <- store.Commit(ctx, bulkPut()) }()
	await(t, pool, "count(*) > 0 FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted")
	must(t, other.Commit(ctx))
	must(t, <-done)
	wantWritten(t, store, bulk)
}

func TestLargeInsertOfAscendingKeysLooksUpNoneOfThem(t *testing.T) {
	pool := newPool(t, "&pool_max_conns=1")
	store := borrow(t, pool, "lookups")
	must(t, store.Commit(t.Context(), bulkInsert()))
	pool.Reset() // a session reports its statistics when it ends
	await(t, pool, "n_tup_ins > 0 FROM pg_stat_user_tables WHERE schemaname = 'kvmap_lookups'")
	if n := query[int](t, pool, "SELECT idx_scan FROM pg_stat_user_tables WHERE schemaname = 'kvmap_lookups'"); n > 2 {
		t.Errorf("the insert made %d index scans, want 2", n)
	}
}
