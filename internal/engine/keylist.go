package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// keyList is the encoded keys of a ref field, or of the records in a join field.
type keyList []string

// id tells lists apart, since no encoded key runs into the next.
func (keys keyList) id() string { return strings.Join(keys, "") }

// refKeys returns the keys in the relation's ref field, without the zero ones. For
// a join p is the owner, and for a backref a child.
func (l *link) refKeys(p mem.Pointer) (keys keyList, err error) {
	field := l.Ref
	if l.back != nil {
		field = l.back
	}
	value, err := field.Append(nil, p)
	if err != nil {
		return nil, err
	}
	add := func(element []byte) error {
		key, err := appendKey(nil, field.Type.Element(), l.refZero, element)
		if len(key) > 0 {
			keys = append(keys, mem.String(key))
		}
		return err
	}
	if field.Type.Target().Kind == shape.List {
		err = doc.Elements(value, add)
	} else {
		err = add(value)
	}
	return keys, err
}

// recordKeys returns the keys of related records, with "" for one that has none.
func (l *link) recordKeys(records []mem.Pointer) (keyList, error) {
	f, err := l.target.current()
	if err != nil {
		return nil, err
	}
	keys := make(keyList, len(records))
	var scratch []byte
	for i, p := range records {
		if p == nil {
			continue
		}
		key, err := f.appendKeyOf(nil, &scratch, p)
		if err != nil {
			return nil, err
		}
		if !f.zeroKey.is(key) {
			keys[i] = mem.String(key)
		}
	}
	return keys, nil
}

// leftOut returns the targets in ref that joined lacks, if it has the rest in order.
func (l *link) leftOut(ref, joined keyList) (missing []stores.Key, isPart bool) {
	for _, key := range ref {
		if len(joined) > 0 && joined[0] == key {
			joined = joined[1:]
		} else {
			missing = append(missing, stores.Key{Space: l.target.name, Bytes: []byte(key)})
		}
	}
	if len(joined) > 0 {
		return nil, false
	}
	return missing, true
}

// loadsAs reports whether a join of the keys in ref gives the records with the keys
// in joined. A join leaves out the targets that are gone.
func (s *saver) loadsAs(ctx context.Context, l *link, ref, joined keyList) (bool, error) {
	missing, same := l.leftOut(ref, joined)
	err := s.findTargets(ctx, missing, func(int) { same = false })
	return same, err
}

// findTargets calls found with the position of each key that has a record.
func (s *saver) findTargets(ctx context.Context, keys []stores.Key, found func(int)) error {
	if len(keys) == 0 {
		return nil
	}
	r := s.reader()
	if s.work.db.sharded() {
		r = uncached{s.work.db.store}
	}
	return r.Get(ctx, keys, func(i int, _ stores.Entry) error {
		found(i)
		return nil
	})
}

// storedRefs is the values that a join's ref field has in a stored record, by id.
// In a list of structs there are several, and nothing says which was whose.
type storedRefs map[string]keyList

// storedRefs returns the values in old, which may be nil, that the entity at p no
// longer has in an owner whose two fields agree. A new owner counts as having had none.
func (l *link) storedRefs(p, old mem.Pointer) (storedRefs, error) {
	owners := l.Owners(nil, p)
	oldOwners := l.owners([]mem.Pointer{old})
	values := storedRefs{"": nil}
	counts := map[string]int{"": max(len(owners)-len(oldOwners), 0)}
	for _, owner := range oldOwners {
		keys, err := l.refKeys(owner)
		if err != nil {
			return nil, err
		}
		values[keys.id()] = keys
		counts[keys.id()]++
	}
	for _, owner := range owners {
		ref, joined, err := l.sides(owner)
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

func (values storedRefs) has(keys keyList) bool {
	value, found := values[keys.id()]
	return found && slices.Equal(value, keys)
}

// sides returns the keys in an owner's ref field, and those in its join field. A
// join field that has nothing to say agrees.
func (l *link) sides(owner mem.Pointer) (ref, joined keyList, err error) {
	ref, err = l.refKeys(owner)
	if err != nil {
		return nil, nil, err
	}
	records, says := l.Records(owner)
	if !says {
		return ref, ref, nil
	}
	joined, err = l.recordKeys(records)
	return ref, joined, err
}
