package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/internal/cli/keyfile"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

func TestScriptsThroughAProgram(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/program",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"seed": seed, "exits": exits, "damage": damage, "patients": patients, "shows": shows, "program": program, "sql": runSQL,
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "GORACE=atexit_sleep_ms=0")
			return nil
		},
	})
}

// account holds part of a sum that transfers keep the same. It is large, so that a scan takes several requests.
type account struct {
	_       struct{} `kv:"entity=accounts,changes"`
	ID      int      `kv:"key"`
	Balance int      `kv:"index"`
	Padding []byte
}

const accountCount = 200

// withoutSnapshots hides a store's optional methods.
type withoutSnapshots struct{ stores.Store }

// program URL [writes] [transfers] [nosnapshots] [KEYFILE.key] opens a store until the script ends, serves
// its admin handler, and points KVMAP_STORE and KVMAP_TOKEN at that.
func program(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	store, err := stores.Open(ctx, storeURL(ts, args[0]), stores.Options{})
	ts.Check(err)
	if slices.Contains(args, "nosnapshots") {
		store = withoutSnapshots{store}
	}
	opts := []mapper.Option{mapper.Cache(1<<20, 0)}
	if last := args[len(args)-1]; strings.HasSuffix(last, ".key") {
		keys, err := keyfile.Load(ts.MkAbs(last))
		ts.Check(err)
		opts = append(opts, mapper.EncryptionKeys(keys...))
	}
	db, err := mapper.New(ctx, store, opts...)
	ts.Check(err)
	ts.Defer(func() { ts.Check(db.Close()) })
	if slices.Contains(args, "transfers") {
		startTransfers(ts, db)
	}
	handler, err := admin.Handler(db, admin.Config{Token: "hunter2-hunter2-hunter2", Writes: slices.Contains(args, "writes")})
	ts.Check(err)
	server := httptest.NewServer(handler)
	ts.Defer(server.Close)
	ts.Setenv("KVMAP_STORE", server.URL+"/admin")
	ts.Setenv("KVMAP_TOKEN", "hunter2-hunter2-hunter2")
}

// startTransfers moves money between accounts until the script ends. Their sum is 20000.
func startTransfers(ts *testscript.TestScript, db *mapper.DB) {
	ctx, stop := context.WithCancel(context.Background())
	accounts, err := mapper.Register[account, int](ctx, db)
	ts.Check(err)
	all := make([]*account, accountCount)
	for i := range all {
		all[i] = &account{ID: i + 1, Balance: 100, Padding: make([]byte, 2000)}
	}
	ts.Check(accounts.Put(ctx, all...))

	var writer sync.WaitGroup
	writer.Go(func() {
		for err == nil {
			from := all[rand.N(accountCount/2)]
			to := all[accountCount/2+rand.N(accountCount/2)]
			from.Balance--
			to.Balance++
			err = accounts.Put(ctx, from, to)
		}
	})
	ts.Defer(func() {
		stop()
		writer.Wait()
		if !errors.Is(err, context.Canceled) {
			ts.Fatalf("the program's writes failed: %v", err)
		}
	})
}
