package query

import (
	"context"
	"math"

	"github.com/kvmap/kvmap/internal/query/planner"
	"github.com/kvmap/kvmap/internal/txn"
)

// The planner has no statistics, so a cursor chooses among a plan's alternatives by counting
// their entries, all equally far, until one ends. That costs a small multiple of the shortest.
// A plan that may reach its limit soon is not held up: it is read and the others are counted by turns.

const (
	// firstCount is how far alternatives are counted at first.
	firstCount = 64
	// countedPerCandidate is how many more entries are counted for each record that is read.
	countedPerCandidate = 4
	// maxCountBeforeStream bounds the count where the plan cannot change once it has begun,
	// and may not need to read all of its entries.
	maxCountBeforeStream = 4096
	// minOrderedScan is the fewest entries for which a scan in order is tried in place of a sort.
	minOrderedScan = 512
)

// planChoice is the state of a cursor's choice among alternatives.
type planChoice struct {
	// counters is nil once the choice is made.
	counters []*entryCounter
	begun    bool
	// reach is how far the counters have gone.
	reach int
	// original is the plan that has the alternatives.
	original *Plan
	// last is the position of the last result that was read.
	last []byte
}

// entryCounter counts the entries of some branches.
type entryCounter struct {
	branches []planner.Branch
	source   candidateSource
	// cost is the entries so far, and the spans beyond the first.
	cost int
	// isRunning says that the cursor reads these branches now.
	isRunning bool
}

// countTo counts until the cost reaches a limit, or the entries end.
func (n *entryCounter) countTo(ctx context.Context, r txn.Reader, limit int) error {
	s := &n.source
	for n.cost < limit && !s.exhausted {
		s.advanceBranch()
		spans := len(s.remaining)
		if s.branch.Lookup {
			s.finishSpans(min(spans, limit-n.cost))
			n.cost += spans - len(s.remaining)
			continue
		}
		s.spansPerScan = min(s.spansPerScan, firstCount+n.cost)
		if _, err := s.scan(ctx, r, min(limit-n.cost, BulkChunk), func(_, _ []byte) (int, error) { return 0, nil }); err != nil {
			return err
		}
		n.cost += max(s.visited, spans-len(s.remaining))
	}
	return nil
}

func (choice *planChoice) begin(p *Plan) {
	choice.begun = true
	choice.original = p
	for i, branches := range append([][]planner.Branch{p.Branches}, p.Alternatives...) {
		for _, measure := range p.Measures(branches) {
			counter := &entryCounter{branches: branches, isRunning: i == 0}
			counter.source.start(measure)
			choice.counters = append(choice.counters, counter)
		}
	}
}

// shortest counts up to a limit in growing steps, and returns the first counter to end, or nil.
func (choice *planChoice) shortest(ctx context.Context, r txn.Reader, limit int) (*entryCounter, error) {
	var shortest *entryCounter
	for shortest == nil && choice.reach < limit {
		choice.reach = min(max(2*choice.reach, firstCount), limit)
		reach := choice.reach
		for _, counter := range choice.counters {
			if err := counter.countTo(ctx, r, reach); err != nil {
				return nil, err
			}
			if !counter.source.exhausted || shortest != nil && counter.cost >= shortest.cost {
				continue
			}
			shortest = counter
			reach = counter.cost
			if reach <= minChunk {
				return shortest, nil // another request would cost more than it could save
			}
		}
	}
	return shortest, nil
}

func (choice *planChoice) noteResults(positions [][]byte) {
	if choice.counters != nil && len(positions) > 0 {
		choice.last = positions[len(positions)-1]
	}
}

// choosePlan changes the cursor's plan to an alternative, once that proves to be shorter.
// It is called before each chunk.
func (c *Cursor[R]) choosePlan(ctx context.Context, r txn.Reader) error {
	choice := &c.choice
	if !choice.begun && c.Plan.HasAlternatives() && c.limitLeft > 0 {
		choice.begin(c.Plan)
	}
	if choice.counters == nil || c.source.exhausted || len(c.parallel.parts) > 0 {
		choice.counters = nil
		return nil
	}
	limit, byTurns := c.countLimit()
	shortest, err := choice.shortest(ctx, r, limit)
	if err != nil {
		return err
	}
	if shortest != nil && !shortest.isRunning {
		c.changePlan(shortest.branches)
	}
	if shortest == nil && byTurns && c.Plan.OrderedScan != nil {
		c.changePlan([]planner.Branch{*c.Plan.OrderedScan})
		for _, counter := range choice.counters {
			counter.isRunning = false
		}
	}
	// An exact plan reads only results, and does not track the positions of those that it skips.
	if shortest != nil || !byTurns || c.Plan.Exact() {
		choice.counters = nil
		return nil
	}
	c.TrackPositions = true
	return nil
}

// countLimit returns how far to count alternatives now, and whether to go on after the next chunk.
func (c *Cursor[R]) countLimit() (limit int, byTurns bool) {
	p := c.Plan
	// Another plan can take over from a position only if both have the same order, and nothing is written.
	mayChangeLater := c.listing && p.Spec.Limited && (len(p.Order) > 0 || !p.Spec.AnyOrder) || c.wantsOnlyFirst()
	sortsAll := p.Mode == planner.Sorted && !p.SortsOnlyTies()
	nextTurn := c.choice.reach + max(countedPerCandidate*c.chunkSize, firstCount)
	switch {
	case p.SortsOnlyTies():
		return nextTurn, true // it gives no result until it has read all that it needs
	case p.OrderedScan != nil && (mayChangeLater || p.OrderedScan.GivesPartOfOrder()):
		return max(minOrderedScan, countedPerCandidate*min(c.rowsNeeded(), math.MaxInt32/countedPerCandidate)), true
	case sortsAll && len(p.Alternatives) == 0:
		return 0, false
	case sortsAll, !p.Spec.Limited && (c.listing || c.counting):
		return math.MaxInt, false
	case mayChangeLater:
		return nextTurn, true
	}
	return maxCountBeforeStream, false
}

// wantsOnlyFirst reports whether the cursor ends at its first result, so that nothing is written while it reads.
func (c *Cursor[R]) wantsOnlyFirst() bool {
	spec := &c.Plan.Spec
	return spec.Limited && spec.Limit == 1 && spec.Offset == 0
}

// changePlan makes the cursor find the rest of its results in other branches.
func (c *Cursor[R]) changePlan(branches []planner.Branch) {
	p := c.choice.original.With(branches, c.choice.last)
	if c.Plan.SortsOnlyTies() {
		p.SortAll() // the sort is under way
	} else if !c.listing && !c.counting && !c.wantsOnlyFirst() {
		p.AvoidRepeats() // the caller may write, and has prepared only for the first plan
	}
	c.Plan = p
	c.source.sourceState = sourceState{}
	c.source.start(p)
	c.chunkSize = 0
	c.isParallel = false
	if p.Mode == planner.Sorted || p.AfterSortKey != nil {
		c.TrackPositions = true
	}
}
