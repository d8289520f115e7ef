// Package memory is a store that lives in this process's memory, for tests and
// for data that need not last. Its URL is "mem:", and each Open gives a new one.
//
// It has the limits and the behaviour of the stores on disk. It starts no
// goroutine, so it works inside a testing/synctest bubble and need not be
// closed. Commits free the memory of expired entries.
package memory

import (
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

func init() {
	stores.Register("mem", func(_ context.Context, url string, opts stores.Options) (stores.Store, error) {
		if url != "mem:" && url != "mem://" {
			return nil, stores.Errorf(stores.ErrInvalid,
				"a store in memory has no name or settings: its URL is mem:, and each Open gives a new one")
		}
		return newStore(opts), nil
	})
}

// Store is a [stores.Store] in memory.
type Store struct{ *store }

// store keeps the name of the embedded field unexported.
type store = embedded.Store

// New returns an empty store.
func New() *Store { return newStore(stores.Options{}) }

func newStore(opts stores.Options) *Store {
	s, _ := embedded.New(newEngine(), embedded.Config{ReadOnly: opts.ReadOnly}) // reading a tree cannot fail
	return &Store{s}
}
