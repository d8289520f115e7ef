package catalog

import (
	"context"

	"github.com/kvmap/kvmap/internal/txn"
)

// Lookup returns a function that loads an entry by its name, and loads each only once.
func Lookup(ctx context.Context, r txn.Reader) func(name string) (*Entity, error) {
	entries := map[string]*Entity{}
	return func(name string) (*Entity, error) {
		if entries[name] == nil {
			loaded, err := Load(ctx, r, name)
			if err != nil {
				return nil, err
			}
			entries[name] = loaded[0]
		}
		return entries[name], nil
	}
}
