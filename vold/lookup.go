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
func (d *directory) lookUp(ctx context.Context, wanted []*record) ([]Entry, error) {
	s := &search{records: d.records}
	var err error
	switch {
	case slices.ContainsFunc(wanted, isPrefix):
		err = s.all(ctx, wanted)
	case len(wanted) == 1:
		// A single key that its own scope has is one scan, and needs no more.
		id := wanted[0].ID
		if err = s.scan(ctx, id.Scope, id.Type, mapper.Eq("ID.Name", id.Name)); err != nil || len(s.found) > 0 {
			break
		}
		fallthrough
	default:
		err = d.db.View(ctx, func(ctx context.Context) error {
			s.found, s.size = nil, 0
			return s.all(ctx, wanted)
		})
	}
	if err != nil {
		return nil, err
	}
	return unite(s.found), nil
}

func isPrefix(r *record) bool {
	_, ok := r.ID.key().prefix()
	return ok
}

// search gathers the records for a reply.
type search struct {
	records *mapper.Collection[record, recordID]
	found   []Entry
	size    int
}

// all reads the whole names of one scope and type together, since on a server
// each scan is a round trip.
func (s *search) all(ctx context.Context, wanted []*record) error {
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
	before := len(s.found)
	for scope := place.Scope; scope != "" && len(s.found) == before; scope = parentScope(scope) {
		if err := s.scan(ctx, scope, place.Type, mapper.Prefix("ID.Name", prefix)); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) byNames(ctx context.Context, place Key, names []string) error {
	for scope := place.Scope; scope != "" && len(names) > 0; scope = parentScope(scope) {
		before := len(s.found)
		if err := s.scan(ctx, scope, place.Type, mapper.In("ID.Name", names...)); err != nil {
			return err
		}
		answered := map[string]bool{}
		for _, e := range s.found[before:] {
			answered[e.Name] = true
		}
		names = slices.DeleteFunc(names, func(name string) bool { return answered[name] })
	}
	return nil
}

func (s *search) scan(ctx context.Context, scope, kind string, name mapper.Cond) error {
	for r, err := range s.records.Where(mapper.Eq("ID.Scope", scope), mapper.Eq("ID.Type", kind), name).All(ctx) {
		if err != nil {
			return err
		}
		if s.size += r.size(); s.size > maxReply {
			return refuse(http.StatusRequestEntityTooLarge, "the reply would have more than %d bytes: ask for fewer keys, or a longer prefix", maxReply)
		}
		s.found = append(s.found, Entry{r.ID.key(), r.Values})
	}
	return nil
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
