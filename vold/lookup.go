package vold

import (
	"context"
	"net/http"
	"slices"

	"github.com/kvmap/kvmap/mapper"
)

// lookUp returns the entries for the keys of some records, in order.
//
// Whole names are read in a transaction, so that the answer was true at one
// moment. Prefixes are not: in a long listing some record is always being
// refreshed, and a transaction would start over and over, and hold up writers.
func (d *directory) lookUp(ctx context.Context, wanted []*record, memory *share) ([]Entry, error) {
	before := memory.size
	if len(wanted) == 1 && !isPrefix(wanted[0]) {
		entries, err := d.glance(ctx, wanted[0].ID.key(), memory)
		if err != nil || entries != nil {
			return entries, err
		}
	}
	var s search
	read := func(ctx context.Context) error {
		s = search{directory: d, reply: reply{memory: memory, before: before}}
		return s.all(ctx, wanted)
	}
	within := d.view
	if slices.ContainsFunc(wanted, isPrefix) {
		within = d.readers.listing
	}
	if err := within(ctx, read); err != nil {
		return nil, err
	}
	return unite(s.found), nil
}

// glance answers the usual lookup, of a key that its own scope has, with one
// scan. It returns nil if the key has no sources there, or more than one scan holds.
//
// While the readers are busy it first tries a short scan, which most keys fit. That
// reserves less memory, so more of them can wait for a remote store at once.
func (d *directory) glance(ctx context.Context, k Key, memory *share) ([]Entry, error) {
	if d.readers.busy() {
		entries, whole, err := d.sources(ctx, k, shortScan, memory)
		if err != nil || whole {
			return entries, err
		}
	}
	entries, _, err := d.sources(ctx, k, oneScan, memory)
	return entries, err
}

// sources reads a key in its own scope, with one scan of up to limit records. Unless
// that is whole, it returns no entries and leaves the share as it was.
func (d *directory) sources(ctx context.Context, k Key, limit int, memory *share) (entries []Entry, whole bool, err error) {
	gathered := reply{memory: memory, before: memory.size}
	err = d.readers.scan(ctx, limit, func(ctx context.Context) error {
		for r, err := range d.named(k.Scope, k.Type, mapper.Eq("ID.Name", k.Name)).Limit(limit).All(ctx) {
			if err != nil {
				return err
			}
			if err := gathered.add(r); err != nil {
				return err
			}
			if len(gathered.found) == limit || gathered.size > oneScanBytes {
				return memory.resize(gathered.before)
			}
		}
		whole = true
		return nil
	})
	if !whole {
		return nil, false, err
	}
	return unite(gathered.found), true, nil
}

func (d *directory) named(scope, kind string, name mapper.Cond) mapper.Query[record] {
	return d.records.Where(mapper.Eq("ID.Scope", scope), mapper.Eq("ID.Type", kind), name)
}

func (d *directory) view(ctx context.Context, read func(context.Context) error) error {
	return d.readers.search(ctx, func(ctx context.Context) error { return d.db.View(ctx, read) })
}

func isPrefix(r *record) bool {
	_, ok := r.ID.key().prefix()
	return ok
}

// reply gathers records, within the limits on memory.
type reply struct {
	found  []Entry
	size   int
	memory *share
	before int // the size of the share without the reply
}

func (p *reply) add(r *record) error {
	p.size += r.size()
	if p.size > maxReply {
		return refuse(http.StatusRequestEntityTooLarge, "the reply would have more than %d bytes: ask for fewer keys, or a longer prefix", maxReply)
	}
	p.found = append(p.found, Entry{r.ID.key(), r.Values})
	return p.memory.resize(p.before + p.size)
}

// search is a lookup that may take several scans.
type search struct {
	reply
	directory *directory
	scans     int
	// scanOf has the scan that found each key first. Only that one counts, or a
	// write between two would leave both its old and its new values in the reply.
	// It is nil if a single key is wanted.
	scanOf map[Key]int
	// listed says if a prefix had matches in a scope, so that it is read once.
	listed map[Key]bool
}

// all reads the whole names of one scope and type together, since on a server
// each scan is a round trip.
func (s *search) all(ctx context.Context, wanted []*record) error {
	s.listed = map[Key]bool{}
	if len(wanted) > 1 {
		s.scanOf = map[Key]int{}
	}
	names := map[Key][]string{}
	for _, r := range wanted {
		place := Key{Scope: r.ID.Scope, Type: r.ID.Type}
		if prefix, ok := r.ID.key().prefix(); !ok {
			names[place] = append(names[place], r.ID.Name)
		} else if err := s.byPrefix(ctx, place, prefix); err != nil {
			return err
		}
	}
	for place, names := range names {
		if err := s.byNames(ctx, place, names); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) byPrefix(ctx context.Context, place Key, prefix string) error {
	for scope, matched := place.Scope, false; scope != "" && !matched; scope = parentScope(scope) {
		at := Key{scope, place.Type, prefix}
		if had, known := s.listed[at]; known {
			matched = had
			continue
		}
		if err := s.scan(ctx, scope, place.Type, mapper.Prefix("ID.Name", prefix), func(string) { matched = true }); err != nil {
			return err
		}
		s.listed[at] = matched
	}
	return nil
}

func (s *search) byNames(ctx context.Context, place Key, names []string) error {
	for scope := place.Scope; scope != "" && len(names) > 0; scope = parentScope(scope) {
		answered := map[string]bool{}
		if err := s.scan(ctx, scope, place.Type, mapper.In("ID.Name", names...), func(name string) { answered[name] = true }); err != nil {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return answered[name] })
	}
	return nil
}

// scan tells met the name of each record that matches.
func (s *search) scan(ctx context.Context, scope, kind string, name mapper.Cond, met func(name string)) error {
	s.scans++
	for r, err := range s.directory.named(scope, kind, name).All(ctx) {
		if err != nil {
			return err
		}
		met(r.ID.Name)
		if !s.findsFirst(r.ID.key()) {
			continue
		}
		if err := s.add(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) findsFirst(k Key) bool {
	if s.scanOf == nil {
		return true
	}
	if s.scanOf[k] == 0 {
		s.scanOf[k] = s.scans
	}
	return s.scanOf[k] == s.scans
}

// unite makes one entry of those with the same key, in place.
func unite(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return a.compare(b.Key) })
	united := entries[:0]
	for _, e := range entries {
		if n := len(united) - 1; n >= 0 && united[n].Key == e.Key {
			united[n].Values = append(united[n].Values, e.Values...)
		} else {
			united = append(united, e)
		}
	}
	for i := range united {
		united[i].Values = sortedSet(united[i].Values)
	}
	return united
}
