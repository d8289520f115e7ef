package faults

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// entriesOf returns the writes that would make a space again.
func entriesOf(ctx context.Context, s stores.Store, space string) (entries []stores.Write, err error) {
	err = txn.Each(ctx, s, stores.Range{Space: space}, func(e stores.Entry) error {
		entries = append(entries, stores.Write{Space: space, Key: bytes.Clone(e.Key), Value: bytes.Clone(e.Value), Expires: e.Expires})
		return nil
	})
	return entries, err
}

// contentsOf is entriesOf for every space.
func contentsOf(ctx context.Context, s stores.Store) (contents []stores.Write, err error) {
	spaces, err := s.Spaces(ctx)
	for i := 0; i < len(spaces) && err == nil; i++ {
		var entries []stores.Write
		entries, err = entriesOf(ctx, s, spaces[i])
		contents = append(contents, entries...)
	}
	return contents, err
}

// digest leaves out the values of locks, which have random holders.
func digest(contents []stores.Write) [sha256.Size]byte {
	var all []byte
	for _, e := range contents {
		if e.Space == "kv-locks" {
			e.Value = nil
		}
		all = fmt.Appendln(all, e.Space, e.Expires, len(e.Key), len(e.Value))
		all = append(append(all, e.Key...), e.Value...)
	}
	return sha256.Sum256(all)
}

func fill(ctx context.Context, s stores.Store, contents []stores.Write) error {
	atOnce := 1
	if s.Capabilities().Atomic {
		atOnce += len(contents)
	}
	for writes := range slices.Chunk(contents, atOnce) {
		if err := s.Commit(ctx, &stores.Batch{Writes: writes}); err != nil {
			return err
		}
	}
	return nil
}
