package browse

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/query"
)

// joinKeys returns the keys on which a record is joined: those in its ref field if it is
// of the owner's side, and otherwise its own.
func (j *join) joinKeys(d untyped.Document, isOwner bool) ([][]byte, error) {
	if isOwner {
		return j.owner.Targets(j.ref, d.Value)
	}
	return [][]byte{d.Key}, nil
}

// related returns, for each parent, the complete documents that the join gives it.
func (j *join) related(ctx context.Context, parents []untyped.Document) ([][][]byte, error) {
	wanted := make([][][]byte, len(parents))
	for i, d := range parents {
		keys, err := j.joinKeys(d, !j.back)
		if err != nil {
			return nil, err
		}
		wanted[i] = keys
	}
	found, err := j.fetch(ctx, slices.Concat(wanted...))
	if err != nil {
		return nil, err
	}
	related := make([][][]byte, len(parents))
	for i, keys := range wanted {
		for _, key := range keys {
			related[i] = append(related[i], found[string(key)]...)
		}
	}
	return related, nil
}

// fetch returns the complete documents that the join leads to from some keys, by those keys.
func (j *join) fetch(ctx context.Context, keys query.Tuples) (map[string][][]byte, error) {
	cond, err := j.condition(ctx, keys)
	if err != nil {
		return nil, err
	}
	found := map[string][][]byte{}
	err = j.to.entity.Select(ctx, query.Spec{Conds: []query.Cond{cond}}, func(chunk []untyped.Document) error {
		documents, err := j.to.Complete(ctx, chunk)
		if err != nil {
			return err
		}
		for i, d := range chunk {
			keys, err := j.joinKeys(d, j.back)
			if err != nil {
				return err
			}
			slices.SortFunc(keys, bytes.Compare)
			for _, key := range slices.CompactFunc(keys, bytes.Equal) { // a list may hold a key twice
				found[string(key)] = append(found[string(key)], documents[i])
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// condition selects the records that the join leads to from some keys.
//
// To follow a reference backwards without an index takes a scan. So that a long result
// does not cost one for each chunk, the second call builds that index in memory.
func (j *join) condition(ctx context.Context, keys query.Tuples) (query.Cond, error) {
	if !j.back {
		return query.Cond{Op: query.In, Field: j.to.entity.Key, Value: keys}, nil
	}
	field := j.owner.Refs[j.ref].Field
	if Indexed(j.owner, field) || !j.scanned {
		j.scanned = true
		return query.Cond{Op: query.In, Field: field, Value: keys}, nil
	}
	if j.holders == nil {
		if err := j.listHolders(ctx); err != nil {
			return query.Cond{}, err
		}
	}
	var owners query.Tuples
	for _, key := range keys {
		owners = append(owners, j.holders[string(key)]...)
	}
	return query.Cond{Op: query.In, Field: j.owner.Key, Value: owners}, nil
}

func (j *join) listHolders(ctx context.Context) error {
	j.holders = map[string][][]byte{}
	return j.owner.Each(ctx, func(d untyped.Document) error {
		targets, err := j.owner.Targets(j.ref, d.Value)
		if err != nil {
			return err
		}
		key := bytes.Clone(d.Key)
		for _, target := range targets {
			j.holders[string(target)] = append(j.holders[string(target)], key)
		}
		return nil
	})
}
