package join

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
)

// backrefs is the state of a job that loads a backref. Each owner has a query for the
// records that refer to it. An index gives the candidates, which are then read and tested.
type backrefs struct {
	plans []*query.Plan
	// candidates has the keys for each owner.
	candidates [][][]byte
	sortKeys   map[mem.Pointer][]byte
	// bypassCache is set where another process may have changed a cached record, which
	// would then fail the test that its index entry has passed.
	bypassCache bool
}

// findBackrefs finds the candidates for every backref of every owner, in one scan.
func (l *level) findBackrefs(ctx context.Context) (err error) {
	var plans []*query.Plan
	for _, j := range l.jobs {
		if !j.link.IsBackref() {
			continue
		}
		if j.backrefs, err = l.planBackrefs(j); err != nil {
			return err
		}
		plans = append(plans, j.backrefs.plans...)
	}
	if len(plans) == 0 {
		return nil
	}
	candidates, err := query.Candidates(ctx, l.source, plans)
	if err != nil {
		return err
	}
	for _, j := range l.jobs {
		if j.backrefs != nil {
			owners := len(j.backrefs.plans)
			j.backrefs.candidates = candidates[:owners]
			candidates = candidates[owners:]
		}
	}
	return nil
}

func (l *level) planBackrefs(j *job) (*backrefs, error) {
	b := &backrefs{
		plans:       make([]*query.Plan, len(j.lookups)),
		sortKeys:    map[mem.Pointer][]byte{},
		bypassCache: !j.link.Target.Handle.DB().Capabilities.Owned,
	}
	spec := query.Spec{Order: j.link.Order(), Limit: j.link.Tag.Limit, Limited: j.link.Tag.Limit > 0}
	if j.link.Target.Handle.Scope().Limits(j.schema.Name) {
		spec.Limited = false // the first entries may be those of records outside
		spec.Limit = 0
	}
	for owner, lookup := range j.lookups {
		key, err := l.key(j.link, lookup)
		if err != nil {
			return nil, err
		}
		var keys query.Tuples
		if key != nil {
			keys = query.Tuples{key}
		}
		spec.Conds = []query.Cond{{Op: query.In, Field: j.link.Tag.Backref, Value: keys}}
		b.plans[owner], err = j.schema.Queries.Plan(spec)
		if err != nil {
			return nil, err
		}
	}
	return b, nil
}

// makeChild decodes the candidate that is open, or returns nil if it refers elsewhere by now.
func (b *backrefs) makeChild(opener *entity.Opener, owner int) (mem.Pointer, error) {
	document, err := opener.Doc()
	if err != nil {
		return nil, err
	}
	sortKey, matches, err := b.plans[owner].MatchAndSortKey(opener.Key, document)
	if err != nil || !matches {
		return nil, opener.Schema.Fail(opener.Key, err)
	}
	child, err := opener.Make()
	if err != nil {
		return nil, err
	}
	b.sortKeys[child] = sortKey
	return child, nil
}

// arrange puts an owner's records in order, each once, and keeps to a limit above 0.
func (b *backrefs) arrange(children []mem.Pointer, limit int) []mem.Pointer {
	slices.SortFunc(children, func(p, q mem.Pointer) int { return bytes.Compare(b.sortKeys[p], b.sortKeys[q]) })
	children = slices.CompactFunc(children, func(p, q mem.Pointer) bool { return bytes.Equal(b.sortKeys[p], b.sortKeys[q]) })
	if limit > 0 && len(children) > limit {
		return slices.Clone(children[:limit])
	}
	return children
}
