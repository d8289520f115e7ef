package migratesuite_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/examples/protobuf/shoppb"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
)

var keepFormat = flag.String("keep-format", "", "add testdata/`NAME`.SCHEME.gz, in today's format")

type pluginNote struct {
	_    struct{} `kv:"entity=notes,codec=plugin"`
	ID   string   `kv:"key"`
	Text string   `kv:"index"`
}

var keptSteps = []migrate.Step{{Name: "drop drafts", Run: func(ctx context.Context, m *migrate.Migration) error { return m.DropEntity(ctx, "drafts") }}}

func keptProducts(t *testing.T, db *mapper.DB) *mapper.Collection[shoppb.Product, int64] {
	products, err := mapper.Register[shoppb.Product, int64](t.Context(), db, mapper.Tag("_", "entity=products"), mapper.Tag("Id", "key"), mapper.Tag("Name", "index"))
	ok(t, err)
	return products
}

// keep writes a file for TestKeptFilesOpen. It never replaces one.
func keep(t *testing.T, name, scheme string) {
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "store")
	store, err := stores.Open(ctx, scheme+":"+path, stores.Options{})
	ok(t, err)
	db, users := seed(t, store, 4)
	ok(t, users.Delete(ctx, 4))
	ok(t, register[session, string](t, db).Put(ctx, &session{Token: "lasting"}))
	ok(t, keptProducts(t, db).Put(ctx, &shoppb.Product{Id: 7, Name: "tea"}))
	ok(t, register[pluginNote, string](t, db).Put(ctx, &pluginNote{ID: "n", Text: "hi"}))
	counters, err := kv.OpenCounters(ctx, db, "visits")
	ok(t, err)
	ok(t, second(counters.Add(ctx, "home", 41)))
	ok(t, migrate.Run(ctx, db, keptSteps))
	ok(t, db.Close())

	data, err := os.ReadFile(path)
	ok(t, err)
	file, err := os.OpenFile(filepath.Join("testdata", name+"."+scheme+".gz"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	ok(t, err)
	packer := gzip.NewWriter(file)
	ok(t, second(packer.Write(data)))
	ok(t, packer.Close())
	ok(t, file.Close())
}

func unpack(t *testing.T, file string) (url string) {
	packed, err := os.ReadFile(file)
	ok(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	ok(t, err)
	data, err := io.ReadAll(r)
	ok(t, err)
	path := filepath.Join(t.TempDir(), "store")
	ok(t, os.WriteFile(path, data, 0o600))
	return filepath.Ext(strings.TrimSuffix(file, ".gz"))[1:] + ":" + path
}

func TestKeptFilesOpen(t *testing.T) {
	if *keepFormat != "" {
		keep(t, *keepFormat, "bolt")
		keep(t, *keepFormat, "sqlite")
	}
	files, err := filepath.Glob("testdata/*.gz")
	ok(t, err)
	equal(t, len(files) >= 2, true)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			db, err := mapper.Open(t.Context(), unpack(t, file))
			ok(t, err)
			defer func() { ok(t, db.Close()) }()
			checkKept(t, db)
		})
	}
}

func checkKept(t *testing.T, db *mapper.DB) {
	ctx := t.Context()
	users := register[user, int64](t, db)
	teams := register[team, int64](t, db)
	equal(t, list(t, users, mapper.Contains("Homes.Street", "s2")), []*user{{ID: 2, Email: "u2", City: "c2", Team: 1, Homes: []address{{"s2", 2}, {"shared", 0}}, Version: 1}})
	equal(t, list(t, teams), []*team{{ID: 1, Name: "core"}})
	equal(t, list(t, register[session, string](t, db)), []*session{{Token: "lasting"}, {Token: "s", Until: farOff}})
	equal(t, list(t, keptProducts(t, db), mapper.Eq("Name", "tea"))[0].GetId(), 7)
	equal(t, list(t, register[pluginNote, string](t, db), mapper.Eq("Text", "hi")), []*pluginNote{{ID: "n", Text: "hi"}})
	sound(t, db)

	fails(t, users.Put(ctx, &user{Email: "u1"}), mapper.ErrExists)
	fails(t, teams.Delete(ctx, 1), mapper.ErrReferenced)
	fresh := &user{Email: "new"}
	ok(t, users.Put(ctx, fresh))
	equal(t, fresh.ID > 4, true)
	counters, err := kv.OpenCounters(ctx, db, "visits")
	ok(t, err)
	visits, err := counters.Add(ctx, "home", 1)
	ok(t, err)
	equal(t, visits, 42)
	status, err := migrate.Status(ctx, db, keptSteps)
	ok(t, err)
	equal(t, status[0].Applied.IsZero(), false)
}
