package vold

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/mapper"
)

// search is a lookup that may take several scans: it has several keys or a prefix,
// or has to look in the scopes above a key's own.
type search struct {
	collector
	directory *directory
	// scans counts the scans so far, and so is the number of the current one.
	scans int
	// firstScan has the number of the scan that first found each key. Later scans
	// skip that key, or a write between two would put both its old and its new values
	// in the reply. It is nil if a single key is wanted.
	firstScan map[Key]int
	// prefixMatched has each prefix that was scanned in a scope, and whether it had
	// matches there, so that none is scanned twice.
	prefixMatched map[Key]bool
}

// run collects the records for the keys of wanted. It reads the whole names of one
// scope and type together, since on a database server each scan is a round trip.
func (s *search) run(ctx context.Context, wanted []*record) error {
	s.prefixMatched = map[Key]bool{}
	if len(wanted) > 1 {
		s.firstScan = map[Key]int{}
	}
	namesByGroup := map[Key][]string{}
	for _, r := range wanted {
		group := Key{Scope: r.ID.Scope, Type: r.ID.Type}
		prefix, ok := r.ID.key().prefix()
		if !ok {
			namesByGroup[group] = append(namesByGroup[group], r.ID.Name)
			continue
		}
		if err := s.byPrefix(ctx, group, prefix); err != nil {
			return err
		}
	}
	for group, names := range namesByGroup {
		if err := s.byNames(ctx, group, names); err != nil {
			return err
		}
	}
	return nil
}

// byPrefix collects the matches of a prefix from the nearest scope that has any.
func (s *search) byPrefix(ctx context.Context, group Key, prefix string) error {
	for scope := group.Scope; scope != ""; scope = parentScope(scope) {
		key := Key{Scope: scope, Type: group.Type, Name: prefix}
		matched, scanned := s.prefixMatched[key]
		if !scanned {
			err := s.scan(ctx, scope, group.Type, mapper.Prefix("ID.Name", prefix), func(string) { matched = true })
			if err != nil {
				return err
			}
			s.prefixMatched[key] = matched
		}
		if matched {
			return nil
		}
	}
	return nil
}

// byNames collects each of names from the nearest scope that has it.
func (s *search) byNames(ctx context.Context, group Key, names []string) error {
	for scope := group.Scope; scope != "" && len(names) > 0; scope = parentScope(scope) {
		found := map[string]bool{}
		err := s.scan(ctx, scope, group.Type, mapper.In("ID.Name", names...), func(name string) { found[name] = true })
		if err != nil {
			return err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return found[name] })
	}
	return nil
}

// scan collects the records that match. It calls onMatch with the name of each,
// including those that an earlier scan collected.
func (s *search) scan(ctx context.Context, scope, kind string, name mapper.Cond, onMatch func(name string)) error {
	s.scans++
	for r, err := range s.directory.query(scope, kind, name).All(ctx) {
		if err != nil {
			return err
		}
		onMatch(r.ID.Name)
		if !s.isFirstToFind(r.ID.key()) {
			continue
		}
		if err := s.add(r); err != nil {
			return err
		}
	}
	return nil
}

// isFirstToFind notes that the current scan found k, and reports whether no
// earlier one did.
func (s *search) isFirstToFind(k Key) bool {
	if s.firstScan == nil {
		return true
	}
	if s.firstScan[k] == 0 {
		s.firstScan[k] = s.scans
	}
	return s.firstScan[k] == s.scans
}
