// Package relations joins records to the records that their keys name, with one
// bulk get however many parents and relations there are.
//
// Package mapper uses it for each level of With. It also works with any other
// parents and any bulk getter, so rows from an SQL database can be joined to
// entities, or entities to the results of another service.
package relations

import (
	"context"
	"fmt"
	"slices"
)

// Getter fetches the records for keys, in their order, with nil where there is
// none. A Collection's GetMany method is one. A key comes once for each time it
// is wanted, so that the getter can give each parent its own copy.
type Getter[K, T any] func(ctx context.Context, keys []K) ([]*T, error)

// Join is one relation of a list of parents.
type Join[K, T any] struct {
	// Parents is the length of the list.
	Parents int
	// Keys appends the keys that a parent refers to.
	Keys func(dst []K, parent int) ([]K, error)
	// Set gives a parent the records that exist, in the order of its keys.
	Set func(parent int, found []*T)
}

// One joins each parent to a single record. A parent whose key is zero, or names
// no record, is set to nil. Nil parents are skipped.
func One[P any, K comparable, T any](parents []*P, key func(*P) K, set func(*P, *T)) Join[K, T] {
	var zero K
	keys := func(p *P) []K {
		if k := key(p); k != zero {
			return []K{k}
		}
		return nil
	}
	setFirst := func(p *P, found []*T) {
		if len(found) == 0 {
			set(p, nil)
			return
		}
		set(p, found[0])
	}
	return Many(parents, keys, setFirst)
}

// Many joins each parent to a list of records. The order and repeats of its keys
// are kept, and a key that names no record is left out. Nil parents are skipped.
func Many[P, K, T any](parents []*P, keys func(*P) []K, set func(*P, []*T)) Join[K, T] {
	return Join[K, T]{
		Parents: len(parents),
		Keys: func(dst []K, i int) ([]K, error) {
			if parents[i] == nil {
				return dst, nil
			}
			return append(dst, keys(parents[i])...), nil
		},
		Set: func(i int, found []*T) {
			if parents[i] != nil {
				set(parents[i], found)
			}
		},
	}
}

// Load resolves the joins with one call of get, or none if there are no keys.
// On an error, no parent has been set.
func Load[K, T any](ctx context.Context, get Getter[K, T], joins ...Join[K, T]) error {
	keys, ends, err := collectKeys(joins)
	if err != nil {
		return err
	}
	records := []*T{}
	if len(keys) > 0 {
		records, err = get(ctx, keys)
		if err != nil {
			return err
		}
	}
	if len(records) != len(keys) {
		return fmt.Errorf("relations: the getter returned %d records for %d keys: it must give one for each, nil where missing",
			len(records), len(keys))
	}
	start := 0
	for _, join := range joins {
		for parent, end := range ends[:join.Parents] {
			join.Set(parent, withoutNils(records[start:end]))
			start = end
		}
		ends = ends[join.Parents:]
	}
	return nil
}

// collectKeys returns the keys of all joins in one list. For each parent of each
// join in turn, ends has the position in that list at which its keys end.
func collectKeys[K, T any](joins []Join[K, T]) (keys []K, ends []int, err error) {
	parents := 0
	for _, join := range joins {
		parents += join.Parents
	}
	ends = make([]int, 0, parents)
	for _, join := range joins {
		for parent := range join.Parents {
			keys, err = join.Keys(keys, parent)
			if err != nil {
				return nil, nil, err
			}
			if len(ends) == 0 {
				// Make room on the guess that each parent has as many keys as the first.
				keys = slices.Grow(keys, min(len(keys), 8)*(parents-1))
			}
			ends = append(ends, len(keys))
		}
	}
	return keys, ends, nil
}

// withoutNils returns the records that are not nil, in a slice of their own.
func withoutNils[T any](records []*T) []*T {
	found := make([]*T, 0, len(records))
	for _, r := range records {
		if r != nil {
			found = append(found, r)
		}
	}
	return found
}
