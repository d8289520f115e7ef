package related

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// There are no statistics, so the sides of a relation are compared by counting their
// candidates up to a bound, which grows until one of them ends.
const (
	// fewCandidates are read without a look at the other side, which would cost as much.
	fewCandidates = 8
	firstBound    = 256
	boundGrowth   = 8
	// limitedBound is the last for a query that stops at a small limit. Where more related
	// records than that may match, its own records are likely to reach the limit soon.
	limitedBound = firstBound * boundGrowth
)

// narrow resolves each semi-join whose related side is the smaller one.
func (q *Query) narrow(ctx context.Context, source txn.Reader) error {
	if _, err := q.plan(); err != nil { // a bad order or limit is refused before any read
		return err
	}
	if err := q.resolveWithin(ctx, source, fewCandidates); err != nil {
		return err
	}
	for bound := firstBound; q.hasPending(); bound *= boundGrowth {
		plan, err := q.plan()
		if err != nil {
			return err
		}
		own, err := countCandidates(ctx, source, plan, bound)
		if err != nil || own <= fewCandidates {
			return err
		}
		if err := q.resolveWithin(ctx, source, min(own, bound)); err != nil {
			return err
		}
		if own <= bound || q.stopsWithin(plan, bound) {
			return nil
		}
	}
	return nil
}

// stopsWithin reports whether a plan is likely to reach its limit before a bound.
func (q *Query) stopsWithin(p *query.Plan, bound int) bool {
	if !p.Spec.Limited || p.Mode == planner.Sorted || p.Spec.Limit > bound/boundGrowth-p.Spec.Offset {
		return false
	}
	return bound >= limitedBound || !slices.ContainsFunc(q.spec.Conds, mayNarrow)
}

// mayNarrow reports whether resolving a condition could save reading many of the query's own
// records. That of Not(Has) on a backref cannot: each record that it drops has a related one.
func mayNarrow(c query.Cond) bool {
	if operands, _ := c.Value.([]query.Cond); c.Op == query.Not && len(operands) == 1 {
		if j, ok := operands[0].Value.(*semiJoin); ok && j.hop.Backref {
			return false
		}
	}
	return isPending(c)
}

// resolveWithin resolves the semi-joins that have at most bound candidates, from the innermost
// outwards. For fewCandidates it takes only those whose number needs no read.
func (q *Query) resolveWithin(ctx context.Context, source txn.Reader, bound int) error {
	for _, j := range q.joins {
		if j.resolved {
			continue
		}
		if err := j.inner.resolveWithin(ctx, source, bound); err != nil {
			return err
		}
		plan, err := j.inner.plan()
		if err != nil {
			return err
		}
		if bound == fewCandidates && slices.ContainsFunc(plan.Branches, needsScan) {
			continue
		}
		n, err := countCandidates(ctx, source, plan, bound)
		if err != nil {
			return err
		}
		if n > bound {
			continue
		}
		if err := j.resolve(ctx, source); err != nil {
			return err
		}
	}
	return nil
}

func needsScan(b planner.Branch) bool { return !b.Lookup && len(b.Spans) > 0 }

// countCandidates returns how many entries a plan reads, or any number above bound if that is more.
func countCandidates(ctx context.Context, source txn.Reader, p *query.Plan, bound int) (n int, _ error) {
	var ranges []stores.Range
	for _, b := range p.Branches {
		if b.Lookup {
			n += len(b.Spans)
			continue
		}
		for _, s := range b.Spans {
			ranges = append(ranges, stores.Range{Space: b.Space, Start: s.Lo, End: s.Hi})
		}
	}
	for len(ranges) > 0 && n <= bound {
		// A server reads each range up to its limit, however soon the visit stops.
		for i := range ranges {
			ranges[i].Limit = max((bound-n)/len(ranges)+1, min(bound-n+1, fewCandidates))
		}
		scanned, err := source.Scan(ctx, ranges, func(int, stores.Entry) (bool, error) {
			n++
			return true, nil
		})
		if err != nil {
			return 0, err
		}
		for i := range ranges {
			ranges[i].Resume = scanned[i].Resume
		}
		ranges = slices.DeleteFunc(ranges, func(r stores.Range) bool { return r.Resume == nil })
	}
	return n, nil
}
