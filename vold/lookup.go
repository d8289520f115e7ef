package vold

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/mapper"
)

// lookUp returns the entries for the keys of wanted, in key order. A key that its
// own scope lacks is looked for in each scope above it, up to the root.
//
// Whole names are read in a transaction, so that the answer was true at one
// moment. Prefixes are not: in a long listing some record is always being
// refreshed, and on a store without snapshots a transaction would start over and
// over, and hold up writers.
func (d *directory) lookUp(ctx context.Context, wanted []*record, memory *memoryShare) ([]Entry, error) {
	baseSize := memory.size
	if len(wanted) == 1 && !isPrefix(wanted[0]) {
		entries, err := d.lookUpInOwnScope(ctx, wanted[0].ID.key(), memory)
		if err != nil {
			return nil, err
		}
		if entries != nil {
			return entries, nil
		}
	}
	var s search
	read := func(ctx context.Context) error {
		// A transaction may run this again, and each run starts from nothing.
		s = search{directory: d, collector: collector{memory: memory, baseSize: baseSize}}
		return s.run(ctx, wanted)
	}
	runRead := d.inTransaction
	if slices.ContainsFunc(wanted, isPrefix) {
		runRead = d.limiter.prefixScan
	}
	if err := runRead(ctx, read); err != nil {
		return nil, err
	}
	return mergeEntries(s.found), nil
}

// lookUpInOwnScope is the fast path for the usual lookup, of one key that its own
// scope has. A single scan needs no transaction. It returns nil if the key has no
// records in that scope, or more than one scan holds.
//
// While the limiter is busy it first tries a short scan, which most keys fit. That
// reserves less memory, so more lookups can wait for a remote store at once.
func (d *directory) lookUpInOwnScope(ctx context.Context, k Key, memory *memoryShare) ([]Entry, error) {
	if d.limiter.busy() {
		entries, complete, err := d.scanKey(ctx, k, recordsPerShortScan, memory)
		if err != nil {
			return nil, err
		}
		if complete {
			return entries, nil
		}
	}
	entries, _, err := d.scanKey(ctx, k, recordsPerScan, memory)
	return entries, err
}

// scanKey reads the records of a key with one scan of up to limit records. If there
// may be more, it is not complete: it returns no entries, and leaves memory as it was.
func (d *directory) scanKey(ctx context.Context, k Key, limit int, memory *memoryShare) ([]Entry, bool, error) {
	c := collector{memory: memory, baseSize: memory.size}
	complete := false
	err := d.limiter.scan(ctx, limit, func(ctx context.Context) error {
		for r, err := range d.query(k.Scope, k.Type, mapper.Eq("ID.Name", k.Name)).Limit(limit).All(ctx) {
			if err != nil {
				return err
			}
			if err := c.add(r); err != nil {
				return err
			}
			if len(c.found) == limit || c.size > bytesPerScan {
				return memory.resize(c.baseSize)
			}
		}
		complete = true
		return nil
	})
	if err != nil {
		return nil, false, err
	}
	if !complete {
		return nil, false, nil
	}
	return mergeEntries(c.found), true, nil
}

// query selects the records of one scope and type whose names meet a condition.
func (d *directory) query(scope, kind string, name mapper.Cond) mapper.Query[record] {
	return d.records.Where(mapper.Eq("ID.Scope", scope), mapper.Eq("ID.Type", kind), name)
}

// inTransaction runs a read of several scans in a read-only transaction.
func (d *directory) inTransaction(ctx context.Context, read func(context.Context) error) error {
	return d.limiter.multiScan(ctx, func(ctx context.Context) error { return d.db.View(ctx, read) })
}

func isPrefix(r *record) bool {
	_, ok := r.ID.key().prefix()
	return ok
}

// collector gathers the records of a reply, within the limits on its size and on memory.
type collector struct {
	found    []Entry // one for each record
	size     int
	memory   *memoryShare
	baseSize int // of memory, without the reply
}

func (c *collector) add(r *record) error {
	c.size += r.size()
	if c.size > maxReply {
		return tooLarge("the reply would have more than %d bytes: ask for fewer keys, or a longer prefix", maxReply)
	}
	c.found = append(c.found, Entry{Key: r.ID.key(), Values: r.Values})
	return c.memory.resize(c.baseSize + c.size)
}

// mergeEntries sorts entries and makes one of those with the same key, in place.
func mergeEntries(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return a.compare(b.Key) })
	merged := entries[:0]
	for _, e := range entries {
		if last := len(merged) - 1; last >= 0 && merged[last].Key == e.Key {
			merged[last].Values = append(merged[last].Values, e.Values...)
		} else {
			merged = append(merged, e)
		}
	}
	for i := range merged {
		merged[i].Values = sortedSet(merged[i].Values)
	}
	return merged
}
