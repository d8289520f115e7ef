package scale

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/pebble"
	_ "github.com/kvmap/kvmap/stores/sqlite"
)

var (
	long    = flag.Bool("long", false, "run the long forms")
	seed    = flag.Uint64("seed", 1, "the seed of the data and the load")
	records = flag.Int("records", 0, "with -long, this many records in place of the full count")
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newStore opens an empty store in dir, until the test ends. A failure prints the seed.
func newStore(t testing.TB, scheme, dir string) stores.Store {
	store, err := stores.Open(t.Context(), scheme+":"+filepath.Join(dir, "store"), stores.Options{})
	ok(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s, with -seed %d", scheme, *seed)
		}
		ok(t, store.Close())
	})
	return store
}

func newDB(t testing.TB, store stores.Store, opts ...mapper.Option) *mapper.DB {
	db, err := mapper.New(t.Context(), store, opts...)
	ok(t, err)
	return db
}

func register[T any](t testing.TB, db *mapper.DB, opts ...mapper.RegisterOption) *mapper.Collection[T, int] {
	t.Helper()
	c, err := mapper.Register[T, int](t.Context(), db, opts...)
	ok(t, err)
	return c
}

func verify(t testing.TB, db *mapper.DB) {
	t.Helper()
	problems, err := db.Verify(t.Context())
	ok(t, err)
	if len(problems) > 0 {
		t.Fatalf("Verify found %d problems, the first: %v", len(problems), problems[0])
	}
}
