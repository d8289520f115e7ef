package levelstore

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store {
		store, err := stores.Open(t.Context(), "leveldb:"+t.TempDir(), stores.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return store
	})
}

// The other tests cover what storetest leaves to the driver.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(key string, expires int64) *stores.Batch {
	return &stores.Batch{Writes: []stores.Write{{Space: "users", Key: []byte(key), Expires: expires}}}
}

func TestACommitIsThereWhenTheStoreIsOpenedReadOnly(t *testing.T) {
	url := "leveldb:" + filepath.Join(t.TempDir(), "store")
	if _, err := stores.Open(t.Context(), url, stores.Options{ReadOnly: true}); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("opening a missing store gave %v", err)
	}
	store, err := stores.Open(t.Context(), url, stores.Options{})
	must(t, err)
	must(t, store.Commit(t.Context(), put("ada", 0)))
	must(t, store.Close())

	store, err = stores.Open(t.Context(), url, stores.Options{ReadOnly: true})
	must(t, err)
	defer store.Close()
	if err := store.Commit(t.Context(), put("kim", 0)); !errors.Is(err, stores.ErrInvalid) {
		t.Errorf("a write gave %v, want ErrInvalid", err)
	}
	if n, err := store.Count(t.Context(), stores.Range{Space: "users"}); n != 1 || err != nil {
		t.Errorf("the store has %d entries (%v), want 1", n, err)
	}
}

func TestTheSweepDeletesOnlyExpiredEntries(t *testing.T) {
	s, err := openDirectory(t.TempDir(), false)
	must(t, err)
	defer s.Close()
	must(t, s.Commit(t.Context(), put("expired", 1)))
	must(t, s.Commit(t.Context(), put("later", time.Now().Add(time.Hour).UnixMilli())))
	must(t, s.Commit(t.Context(), put("never", 0)))
	must(t, s.sweep(t.Context()))

	var left []string
	must(t, walk(s.db, stores.Range{Space: "users"}, func(e stores.Entry) bool {
		left = append(left, string(e.Key))
		return true
	}))
	if !slices.Equal(left, []string{"later", "never"}) {
		t.Errorf("LevelDB holds %q", left)
	}
}

func TestADamagedValueIsErrCorrupt(t *testing.T) {
	s, err := openDirectory(t.TempDir(), false)
	must(t, err)
	defer s.Close()
	must(t, s.db.Put(storedKey("users", []byte("ada")), []byte("no header"), nil))
	if _, err := s.Count(t.Context(), stores.Range{Space: "users"}); !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("got %v, want ErrCorrupt", err)
	}
}
