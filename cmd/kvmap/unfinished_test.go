package main

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
)

func TestUnfinishedWork(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/unfinished",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"seed": seed, "exits": exits, "people": people, "killed": killed},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "KVMAP_STORE=app.db", "GORACE=atexit_sleep_ms=0")
			return nil
		},
	})
}

var errKilled = errors.New("killed")

// mortal is the store of a process that is killed at a commit to some spaces,
// after which nothing more reaches the store.
type mortal struct {
	stores.Store
	spaces *regexp.Regexp

	mu sync.Mutex
	// lives is how many such commits succeed first.
	lives int
}

func (m *mortal) survives(writes []stores.Write) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(writes, func(w stores.Write) bool { return m.spaces.MatchString(w.Space) }) {
		m.lives--
	}
	return m.lives >= 0
}

func (m *mortal) Commit(ctx context.Context, b *stores.Batch) error {
	if !m.survives(b.Writes) {
		return errKilled
	}
	return m.Store.Commit(ctx, b)
}

func (m *mortal) DropSpace(ctx context.Context, space string) error {
	if !m.survives(nil) {
		return errKilled
	}
	return m.Store.DropSpace(ctx, space)
}

// killed URL SPACES N WORK [FILE] runs WORK on a store, and kills it after N
// commits to the spaces that a regular expression matches.
func killed(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	store, err := stores.Open(ctx, storeURL(ts, args[0]), stores.Options{})
	ts.Check(err)
	defer store.Close()
	lives, err := strconv.Atoi(args[2])
	ts.Check(err)
	err = startWork(ctx, ts, &mortal{Store: store, spaces: regexp.MustCompile(args[1]), lives: lives}, args[3:])
	if !errors.Is(err, errKilled) {
		ts.Fatalf("the %s was not killed: %v", args[3], err)
	}
}

func startWork(ctx context.Context, ts *testscript.TestScript, store stores.Store, args []string) error {
	db, err := mapper.New(ctx, store)
	ts.Check(err)
	switch args[0] {
	case "import":
		file, err := os.Open(ts.MkAbs(args[1]))
		ts.Check(err)
		defer file.Close()
		_, err = dump.Import(ctx, core.New(store), file, dump.Options{Entity: "users"})
		return err
	case "copy":
		source, err := stores.Open(ctx, storeURL(ts, args[1]), stores.Options{ReadOnly: true})
		ts.Check(err)
		defer source.Close()
		return migrate.Copy(ctx, source, store, migrate.CopyOptions{})
	case "restore":
		source, err := stores.Open(ctx, storeURL(ts, args[1]), stores.Options{ReadOnly: true})
		ts.Check(err)
		defer source.Close()
		quiet := func(string, string, int, int) {}
		return storecopy.Restore{Copy: storecopy.Copy{From: core.New(source), To: core.New(store), Overwrite: true, Report: quiet}}.Run(ctx)
	case "migration":
		return migrate.Run(ctx, db, []migrate.Step{{Name: "towns", Run: func(ctx context.Context, m *migrate.Migration) error {
			return errors.Join(m.RenameField(ctx, "users", "City", "Town"), m.RenameField(ctx, "teams", "Name", "Title"))
		}}})
	}
	_, err = mapper.Register[user, int64](ctx, db, mapper.Tag("Age", "index"))
	return err
}
