package damage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/upkeep"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/cache"
	"github.com/kvmap/kvmap/stores/memory"
)

// unindexed has no index that would show that a record is missing.
var unindexed = entity{name: "notes", codec: "msgpack", size: 2000}

// flipped is a store in which one bit has flipped.
type flipped struct {
	stores.Store
	url string
}

// leafFormat says where an engine's leaves have their kind and their count.
type leafFormat struct {
	scheme       string
	size, kindAt int
	kind         byte
	countAt      int
	order        binary.ByteOrder
}

// eachFlip damages a store of 2,000 notes and 6 tokens in each way that hides notes.
func eachFlip(t *testing.T, check func(*testing.T, flipped)) {
	target := []byte(unindexed.key(1900) + "\x00") // as it is encoded in a key
	inKey := func(leaf []byte, _ leafFormat) { leaf[bytes.Index(leaf, target)] ^= 2 }
	inCount := func(leaf []byte, f leafFormat) {
		count := f.order.Uint16(leaf[f.countAt:])
		f.order.PutUint16(leaf[f.countAt:], count^1<<(bits.Len16(count)-1))
	}
	boltLeaf := leafFormat{"bolt:", 8 << 10, 8, 2, 10, binary.NativeEndian}
	sqliteIndexLeaf := leafFormat{"sqlite:", 4 << 10, 0, 10, 3, binary.BigEndian}
	for name, c := range map[string]struct {
		leafFormat
		flip func(leaf []byte, f leafFormat)
	}{
		"bolt count":   {boltLeaf, inCount},
		"bolt key":     {boltLeaf, inKey},
		"sqlite count": {sqliteIndexLeaf, inCount},
		"sqlite key":   {sqliteIndexLeaf, inKey},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "data")
			fill(t, c.scheme+path)
			file, err := os.ReadFile(path)
			must(t, err)
			for page := range slices.Chunk(file, c.size) {
				if page[c.kindAt] == c.kind && bytes.Contains(page, target) {
					c.flip(page, c.leafFormat)
				}
			}
			must(t, os.WriteFile(path, file, 0o600))
			store, err := stores.Open(t.Context(), c.scheme+path, stores.Options{ReadOnly: true})
			must(t, err)
			defer store.Close()
			check(t, flipped{store, c.scheme + path})
		})
	}
}

func fill(t *testing.T, url string) {
	db, err := mapper.Open(t.Context(), url)
	must(t, err)
	for _, e := range []entity{unindexed, entities[2]} {
		c, err := e.register(t.Context(), db)
		must(t, err)
		var items []*item
		for n := range e.size {
			items = append(items, &item{Key: e.key(n), N: n})
		}
		must(t, c.Put(t.Context(), items...))
	}
	must(t, db.Close())
}

func wantCorrupt(t *testing.T, call string, err error) {
	t.Helper()
	if !errors.Is(err, stores.ErrCorrupt) {
		t.Errorf("%s gave %v, want ErrCorrupt", call, err)
	}
}

func TestVerifyReportsHiddenRecords(t *testing.T) {
	eachFlip(t, func(t *testing.T, f flipped) {
		cached, err := cache.New(f.Store, 1<<20, 1)
		must(t, err)
		db, err := mapper.New(t.Context(), cached)
		must(t, err)
		defer db.Close()
		_, err = db.Verify(t.Context())
		wantCorrupt(t, "Verify", err)
	})
}

func TestHiddenRecordsAreNotLeftOutOfACopyOrABackup(t *testing.T) {
	eachFlip(t, func(t *testing.T, f flipped) {
		dir := t.TempDir()
		wantCorrupt(t, "Copy", migrate.Copy(t.Context(), f.Store, memory.New(), migrate.CopyOptions{}))
		wantCorrupt(t, "Backup", upkeep.Backup(t.Context(), f.Store, f.url, filepath.Join(dir, "backup")))
		wantCorrupt(t, "CompactInto", upkeep.CompactInto(t.Context(), f.Store, f.url, filepath.Join(dir, "small")))
		if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
			t.Errorf("left behind: %v, %v", left, err)
		}
		must(t, migrate.Copy(t.Context(), f.Store, memory.New(), migrate.CopyOptions{Entities: []string{"tokens"}}))
	})
}
