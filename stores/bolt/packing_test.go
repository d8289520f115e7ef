package bolt_test

import (
	"encoding/binary"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
)

func TestASpaceThatMovesOnAsALogDoesHasFullPages(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store")
	key := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	for _, step := range []struct{ first, end int }{{0, 3000}, {3000, 5000}} {
		writes := []stores.Write{{Space: "log", Key: []byte(stores.LogEndKey)}}
		for n := range step.end {
			writes = append(writes, stores.Write{Space: "log", Key: key(n), Value: make([]byte, 200), Delete: n < step.first})
		}
		s, err := stores.Open(t.Context(), "bolt:"+path, stores.Options{})
		must(t, err)
		must(t, s.Commit(t.Context(), &stores.Batch{Writes: writes}))
		must(t, s.Close())
	}

	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
	must(t, err)
	defer db.Close()
	must(t, db.View(func(tx *bbolt.Tx) error {
		if stats := tx.Bucket([]byte("log")).Stats(); stats.LeafInuse < stats.LeafAlloc*8/10 {
			t.Errorf("the leaves use %d of their %d bytes", stats.LeafInuse, stats.LeafAlloc)
		}
		return nil
	}))
}
