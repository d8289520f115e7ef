package related

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// A probe reads so many entries of each owner in its first round, unless any one will do,
// and probeGrowth times as many in each further round.
const (
	firstProbe  = 8
	probeGrowth = 4
)

// probe finds which of some owners have a match in a backref, and reads no further for an
// owner once it has one. A round is one scan and one bulk get, for all the owners that are left.
type probe struct {
	join *semiJoin
	plan *query.Plan
	// ranges are what is left to read, and owners has the owner of each.
	ranges []stores.Range
	owners query.Tuples
	found  valueSet

	opener  entity.Opener
	matcher cond.Matcher
	// documents are those of the round that pass the plan's own conditions.
	documents [][]byte
}

// newProbe returns nil unless the plan for some owners' records reads each owner's apart.
func (j *semiJoin) newProbe(plan *query.Plan, owners query.Tuples) *probe {
	b := &plan.Branches[0]
	hasOneWay := len(plan.Branches) == 1 && b.Intersection == nil && !plan.HasAlternatives()
	if !j.hop.Backref || !hasOneWay || b.Lookup || !b.LeadsWithValuesOf(j.hop.ref.Field) {
		return nil
	}
	p := &probe{join: j, plan: plan, opener: entity.Opener{Schema: j.hop.To.Schema}}
	spans := b.Spans
	type located struct{ owner, prefix []byte }
	sorted := make([]located, len(owners))
	for i, owner := range owners {
		sorted[i] = located{owner: owner, prefix: b.KeyPrefix(owner)}
	}
	slices.SortFunc(sorted, func(x, y located) int { return bytes.Compare(x.prefix, y.prefix) })
	for _, next := range sorted {
		before := len(spans)
		for len(spans) > 0 && bytes.HasPrefix(spans[0].Lo, next.prefix) {
			p.ranges = append(p.ranges, stores.Range{Space: b.Space, Start: spans[0].Lo, End: spans[0].Hi})
			p.owners = append(p.owners, next.owner)
			spans = spans[1:]
		}
		if len(spans) == before { // the index has its keys in another form, as a descending one does
			return nil
		}
	}
	if len(spans) > 0 {
		return nil
	}
	return p
}

// run returns the owners that have a match, and perhaps other values that do.
func (p *probe) run(ctx context.Context, source txn.Reader) (query.Tuples, error) {
	inner := p.join.inner
	reader, err := inner.entity.reader(ctx, source)
	if err != nil {
		return nil, err
	}
	limit := firstProbe
	if p.plan.Exact() && !inner.hasPending() {
		limit = 1
	}
	test := inner.newTest(source)
	note := func(document []byte) error { return p.join.hop.relatedValues(document, p.found.add) }
	err = reader.Read(ctx, func(records txn.Reader) error {
		for ; len(p.ranges) > 0; limit *= probeGrowth {
			limit = min(limit, query.BulkChunk/len(p.ranges)+1)
			if err := p.readRound(ctx, records, limit); err != nil {
				return err
			}
			if err := test.visitMatches(ctx, p.documents, note); err != nil {
				return err
			}
			p.dropSettled()
		}
		return nil
	})
	return p.found.values, err
}

// readRound reads the records of up to limit entries of each range.
func (p *probe) readRound(ctx context.Context, records txn.Reader, limit int) error {
	to := p.join.hop.To
	index := p.plan.Branches[0].Index
	p.documents = p.documents[:0]
	for i := range p.ranges {
		p.ranges[i].Limit = limit
	}
	var keys []stores.Key
	var copies mem.Slab
	scanned, err := records.Scan(ctx, p.ranges, func(i int, e stores.Entry) (bool, error) {
		if index == nil {
			return true, p.add(i, e)
		}
		key, err := index.RecordKey(e)
		keys = append(keys, stores.Key{Space: to.Schema.Space, Bytes: copies.Clone(key), Fresh: !to.Handle.DB().Capabilities.Owned})
		return true, err
	})
	if err != nil {
		return err
	}
	for i := range p.ranges {
		p.ranges[i].Resume = scanned[i].Resume
	}
	if len(keys) == 0 {
		return nil
	}
	return records.Get(ctx, keys, p.add)
}

// add keeps a record's document if it passes the plan's conditions.
func (p *probe) add(_ int, e stores.Entry) error {
	inside, err := p.join.hop.To.Handle.Scope().Open(&p.opener, e)
	if err != nil || !inside {
		return err
	}
	document, err := p.opener.Doc()
	if err != nil {
		return err
	}
	matches, err := p.matcher.MatchesAll(p.plan.Predicates, document)
	if matches {
		p.documents = append(p.documents, bytes.Clone(document))
	}
	return p.opener.Schema.Fail(e.Key, err)
}

// dropSettled drops the ranges that have ended, and those whose owner has a match.
func (p *probe) dropSettled() {
	left := 0
	for i, r := range p.ranges {
		if r.Resume != nil && !p.found.seen[string(p.owners[i])] {
			p.ranges[left] = r
			p.owners[left] = p.owners[i]
			left++
		}
	}
	p.ranges = p.ranges[:left]
	p.owners = p.owners[:left]
}
