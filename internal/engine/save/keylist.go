package save

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/join"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// keyList is the encoded keys in a ref field, or those of the records in a join field.
type keyList []string

// id tells lists apart, since no encoded key is the start of another.
func (keys keyList) id() string { return strings.Join(keys, "") }

// refKeys returns the keys in a link's ref field, without the zero ones. For a join p
// is the owner, and for a backref a child.
func refKeys(l *join.Link, p mem.Pointer) (keys keyList, _ error) {
	field := l.RefField()
	value, err := field.Append(nil, p)
	if err != nil {
		return nil, err
	}
	add := func(element []byte) error {
		key, err := entity.AppendTarget(nil, field.Type.Element(), l.RefZero, element)
		if len(key) > 0 {
			keys = append(keys, mem.String(key))
		}
		return err
	}
	if isList(field) {
		err = doc.Elements(value, add)
	} else {
		err = add(value)
	}
	return keys, err
}

// recordKeys returns the keys of a link's related records, with "" for one that has none.
func recordKeys(l *join.Link, records []mem.Pointer) (keyList, error) {
	s, err := l.Target.Handle.Schema()
	if err != nil {
		return nil, err
	}
	keys := make(keyList, len(records))
	var scratch []byte
	for i, p := range records {
		if p == nil {
			continue
		}
		key, err := s.AppendKeyOf(nil, &scratch, p)
		if err != nil {
			return nil, err
		}
		if !s.ZeroKey.Is(key) {
			keys[i] = mem.String(key)
		}
	}
	return keys, nil
}

// bothSides returns the keys in a join's ref field, and those of the records in the join
// field. A join field that is nil or not loaded agrees with the ref.
func (s slot) bothSides() (ref, joined keyList, _ error) {
	ref, err := refKeys(s.link, s.owner)
	if err != nil {
		return nil, nil, err
	}
	records, set := s.link.Records(s.owner)
	if !set {
		return ref, ref, nil
	}
	joined, err = recordKeys(s.link, records)
	return ref, joined, err
}

// leftOut returns the targets in ref that joined lacks, if it has the rest in order.
func leftOut(l *join.Link, ref, joined keyList) (missing []stores.Key, hasTheRest bool) {
	for _, key := range ref {
		if len(joined) > 0 && joined[0] == key {
			joined = joined[1:]
		} else {
			missing = append(missing, stores.Key{Space: l.Target.Name(), Bytes: []byte(key)})
		}
	}
	if len(joined) > 0 {
		return nil, false
	}
	return missing, true
}

// loadsAs reports whether a join of the keys in ref gives the records with the keys in
// joined. A join leaves out the targets that are gone.
func (g *graph) loadsAs(ctx context.Context, l *join.Link, ref, joined keyList) (bool, error) {
	missing, same := leftOut(l, ref, joined)
	err := g.findTargets(ctx, missing, func(int) { same = false })
	return same, err
}

// storedRefs is the values that a join's ref field has in a stored record, by their id.
// In a list of structs there are several, and nothing says which was whose.
type storedRefs map[string]keyList

func (values storedRefs) has(keys keyList) bool {
	value, found := values[keys.id()]
	return found && slices.Equal(value, keys)
}

// findStoredRefs returns the values in old, which may be nil, that the struct at p does
// not still have in an owner whose two fields agree. A new owner counts as having had none.
func findStoredRefs(l *join.Link, p, old mem.Pointer) (storedRefs, error) {
	owners := l.Owners(nil, p)
	oldOwners := l.OwnersIn([]mem.Pointer{old})
	values := storedRefs{"": nil}
	counts := map[string]int{"": max(len(owners)-len(oldOwners), 0)}
	for _, owner := range oldOwners {
		keys, err := refKeys(l, owner)
		if err != nil {
			return nil, err
		}
		values[keys.id()] = keys
		counts[keys.id()]++
	}
	for _, owner := range owners {
		ref, joined, err := slot{l, owner}.bothSides()
		if err != nil {
			return nil, err
		}
		if slices.Equal(ref, joined) {
			counts[ref.id()]--
		}
	}
	for id := range values {
		if counts[id] <= 0 {
			delete(values, id)
		}
	}
	return values, nil
}
