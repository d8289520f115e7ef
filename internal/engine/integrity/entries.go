package integrity

import (
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// entryCheck checks that each entry of an index is one that its record has.
type entryCheck struct {
	schema *entity.Schema
	index  *index.Index
	digest *indexDigest
}

func (c entryCheck) run(ctx context.Context, r txn.Reader, entries []stores.Entry) ([]Finding, error) {
	s := c.schema
	entries = slices.DeleteFunc(slices.Clone(entries), func(e stores.Entry) bool { return !c.digest.mayDiffer(c.index, e) })

	// A record with a list has many entries, and is read once for them all.
	var keys []stores.Key
	recordKeys := make([][]byte, len(entries))
	entriesByRecord := map[string][]int{}
	for i, e := range entries {
		key, _ := c.index.RecordKey(e) // a damaged entry leads to no record
		recordKeys[i] = key
		if entriesByRecord[string(key)] == nil {
			keys = append(keys, stores.Key{Space: s.Name, Bytes: key, Fresh: true})
		}
		entriesByRecord[string(key)] = append(entriesByRecord[string(key)], i)
	}

	sound := make([]bool, len(entries))
	opener := entity.Opener{Schema: s}
	var derived index.Entries
	err := s.ForDecoding(r).Get(ctx, keys, func(_ int, e stores.Entry) error {
		// A record that cannot be read is a finding of its own, and keeps its entries.
		unreadable := c.derive(&derived, &opener, e) != nil
		for _, i := range entriesByRecord[string(e.Key)] {
			sound[i] = unreadable || derived.Has(entries[i].Key) && e.Expires == entries[i].Expires
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	var findings []Finding
	for i, e := range entries {
		if sound[i] {
			continue
		}
		err := errs.New(errs.ErrCorrupt, "the index has an entry that the record does not")
		placed := errorIn(s, recordKeys[i], s.GoName(c.index.Fields...), err)
		findings = append(findings, Finding{Fault: StaleEntry, Error: placed, Entry: e})
	}
	return findings, nil
}

// derive sets entries to those that a record has in the index.
func (c entryCheck) derive(entries *index.Entries, opener *entity.Opener, record stores.Entry) error {
	document, err := opener.OpenDoc(record)
	if err != nil {
		return err
	}
	return errors.Join(c.schema.CheckIndexable(opener.Record), entries.Derive(c.index, record.Key, document))
}
