package all_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

func TestMain(m *testing.M) {
	if job := os.Getenv(jobVariable); job != "" {
		os.Exit(work(job))
	}
	_ = flag.Set("test.parallel", "8") // the parallel tests wait for leases, and need no core
	servertest.Main(m)
}

func eachServer(t *testing.T, test func(t *testing.T, engine *servertest.Engine)) {
	for _, engine := range []*servertest.Engine{servertest.Postgres, servertest.Redis, servertest.Etcd, servertest.MongoDB} {
		t.Run(engine.String(), func(t *testing.T) { test(t, engine) })
	}
}

type user struct {
	_        struct{} `kv:"entity=users"`
	ID       int64    `kv:"key,auto"`
	Email    string   `kv:"unique"`
	City     string   `kv:"index"`
	Visits   int
	HomeKeys []int64    `kv:"ref=homes"`
	Homes    []*home    `kv:"join=HomeKeys"`
	Accounts []*account `kv:"backref=Owner"`
}

type home struct {
	_      struct{} `kv:"entity=homes"`
	ID     int64    `kv:"key,auto"`
	Street string
}

type account struct {
	_       struct{} `kv:"entity=accounts"`
	ID      int64    `kv:"key"`
	Owner   int64    `kv:"ref=users,index"`
	Balance int
}

// bank is the program that the tests run on each store.
type bank struct {
	db       *mapper.DB
	users    *mapper.Collection[user, int64]
	accounts *mapper.Collection[account, int64]
	counters *kv.Counters
	locks    *kv.Locks
}

// lease is short enough to wait out, and long enough for a busy machine.
const lease = 2 * time.Second

func openBank(ctx context.Context, url string) (b *bank, err error) {
	b = new(bank)
	if b.db, err = mapper.Open(ctx, url); err != nil {
		return nil, err
	}
	var failures [4]error
	b.users, failures[0] = mapper.Register[user, int64](ctx, b.db)
	b.accounts, failures[1] = mapper.Register[account, int64](ctx, b.db)
	b.counters, failures[2] = kv.OpenCounters(ctx, b.db, "counters")
	b.locks, failures[3] = kv.OpenLocks(ctx, b.db, kv.Lease(lease))
	return b, errors.Join(failures[:]...)
}

func newBank(t *testing.T, url string) *bank {
	t.Helper()
	b, err := openBank(t.Context(), url)
	ok(t, err)
	t.Cleanup(func() { ok(t, b.db.Close()) })
	return b
}

func (b *bank) verify(t *testing.T) {
	t.Helper()
	if problems, err := b.db.Verify(t.Context()); err != nil || len(problems) > 0 {
		t.Errorf("Verify found %v, with error %v", problems, err)
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }
