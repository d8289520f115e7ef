package browse

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/query"
)

// ends returns the keys by which a record takes part in the join.
func (j *join) ends(d untyped.Document, holdsRef bool) ([][]byte, error) {
	if holdsRef {
		return j.owner.Targets(j.ref, d.Value)
	}
	return [][]byte{d.Key}, nil
}

// related returns the completed records that the join gives each parent.
func (j *join) related(ctx context.Context, parents []untyped.Document) (related [][][]byte, err error) {
	wanted := make([][][]byte, len(parents))
	for i, d := range parents {
		if wanted[i], err = j.ends(d, !j.back); err != nil {
			return nil, err
		}
	}
	found, err := j.fetch(ctx, slices.Concat(wanted...))
	related = make([][][]byte, len(parents))
	for i, keys := range wanted {
		for _, key := range keys {
			related[i] = append(related[i], found[string(key)]...)
		}
	}
	return related, err
}

func (j *join) fetch(ctx context.Context, keys query.Tuples) (map[string][][]byte, error) {
	cond, err := j.condition(ctx, keys)
	if err != nil {
		return nil, err
	}
	found := map[string][][]byte{}
	return found, j.to.entity.Select(ctx, query.Spec{Conds: []query.Cond{cond}}, func(chunk []untyped.Document) error {
		completed, err := j.to.Complete(ctx, chunk)
		for i := 0; err == nil && i < len(chunk); i++ {
			var ends [][]byte
			ends, err = j.ends(chunk[i], j.back)
			slices.SortFunc(ends, slices.Compare)
			for _, key := range slices.CompactFunc(ends, slices.Equal) {
				found[string(key)] = append(found[string(key)], completed[i])
			}
		}
		return err
	})
}

// condition returns the one for the records that the join leads to from keys. A
// reference without an index takes a scan the first time. From the second, its
// keys are held in memory, or each chunk of a long result would take another.
func (j *join) condition(ctx context.Context, keys query.Tuples) (query.Cond, error) {
	if !j.back {
		return query.Cond{Op: query.In, Field: j.to.entity.Key, Value: keys}, nil
	}
	field := j.owner.Refs[j.ref].Field
	indexed := slices.ContainsFunc(j.owner.Indexes, func(x catalog.Index) bool { return x.Fields[0] == field && !x.Building })
	if indexed || !j.scanned {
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
		key := bytes.Clone(d.Key)
		for _, target := range targets {
			j.holders[string(target)] = append(j.holders[string(target)], key)
		}
		return err
	})
}
