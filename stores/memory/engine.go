package memory

import (
	"bytes"
	"strings"

	"github.com/tidwall/btree"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// engine is one copy-on-write tree. It is its own transaction, since a write to
// the tree cannot fail and so is never undone.
type engine struct{ cursor }

// item is an entry. Items are ordered by space, and then by key.
type item struct {
	space       string
	key, stored []byte
}

func newEngine() *engine {
	less := func(a, b item) bool {
		if a.space != b.space {
			return a.space < b.space
		}
		return bytes.Compare(a.key, b.key) < 0
	}
	// Small nodes, because each commit copies those on its paths.
	return &engine{cursor{tree: btree.NewBTreeGOptions(less, btree.Options{Degree: 8, NoLocks: true})}}
}

func (e *engine) Snapshot() (embedded.Snapshot, error) { return snapshot{e.tree.Copy()}, nil }

func (e *engine) Update(fn func(embedded.Txn) error) error { return fn(e) }

func (e *engine) Close() error {
	e.tree.Clear()
	return nil
}

func (e *engine) Apply(writes []*stores.Write) error {
	var space string // a copy, which the items of one space share
	for _, w := range writes {
		if w.Delete {
			e.tree.Delete(item{space: w.Space, key: w.Key})
			continue
		}
		if space != w.Space {
			space = strings.Clone(w.Space)
		}
		// One allocation holds the key and the value.
		n := len(w.Key)
		both := append(make([]byte, 0, n+expiry.StoredSize(w.Value, w.Expires)), w.Key...)
		both = expiry.Append(both, w.Value, w.Expires)
		e.tree.Set(item{space: space, key: both[:n:n], stored: both[n:]})
	}
	return nil
}

func (e *engine) Drop(spaces ...string) error {
	for _, space := range spaces {
		for key, _ := e.Seek(space, nil, nil, false); key != nil; key, _ = e.Seek(space, key, nil, false) {
			e.tree.Delete(item{space: space, key: key})
		}
	}
	return nil
}

type snapshot struct{ tree *btree.BTreeG[item] }

func (s snapshot) Cursor() embedded.Cursor { return &cursor{tree: s.tree} }

func (snapshot) Release() {}
