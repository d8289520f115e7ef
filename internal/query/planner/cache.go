package planner

import (
	"bytes"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/query/cond"
	"github.com/kvmap/kvmap/internal/query/span"
)

// Queries that differ only in their values mostly get the same plan, so a table remembers
// what the planner chose for each shape of query. A table belongs to one version of the
// schema, and so do its choices.

// The bounds on a shape. A larger query is planned on each call.
const (
	maxShapeLeaves = 4
	maxShapeOrder  = 3
	// maxShapeSpans keeps the product of the leaves' spans within maxSpans, so that their
	// exact number cannot change a plan.
	maxShapeSpans = 8
)

// maxCachedShapes bounds a table's cache. Once that is full, it takes no more.
const maxCachedShapes = 256

// queryShape is all that the choice of a plan depends on, besides the table. Whatever else
// the planner comes to look at must be added here, or make [Plan.shape] refuse the query.
type queryShape struct {
	leaves     [maxShapeLeaves]*doc.Path
	order      [maxShapeOrder]*doc.Path
	spans      [maxShapeLeaves]spansShape
	descending [maxShapeOrder]bool
	anyOrder   bool
	limited    bool
}

// spansShape is what the planner asks about the values of a leaf.
type spansShape uint8

const (
	hasOneSpan spansShape = 1 << iota
	hasSeveralSpans
	hasOnlyPoints
	isSelective
)

// choice is a plan of one branch, without its spans.
type choice struct {
	branch Branch
	mode   OrderMode
}

// choiceCache is safe for concurrent use. Its map is replaced, never changed.
type choiceCache struct {
	choices atomic.Pointer[map[queryShape]*choice]
}

func (c *choiceCache) get(shape *queryShape) *choice {
	choices := c.choices.Load()
	if choices == nil {
		return nil
	}
	return (*choices)[*shape]
}

// add may lose the choice to a concurrent call, and then the next query adds it again.
func (c *choiceCache) add(shape *queryShape, b Branch, mode OrderMode) {
	var old map[queryShape]*choice
	if choices := c.choices.Load(); choices != nil {
		old = *choices
	}
	if len(old) >= maxCachedShapes {
		return
	}
	b.Spans = nil // they hold the caller's values
	b.coverage = nil
	choices := map[queryShape]*choice{*shape: {branch: b, mode: mode}}
	maps.Copy(choices, old)
	c.choices.Store(&choices)
}

// shape fills in a zero shape for a bound query, and reports whether that describes it fully.
func (p *Plan) shape(shape *queryShape) (complete bool) {
	if len(p.Predicates) > maxShapeLeaves || len(p.Order) > maxShapeOrder {
		return false
	}
	// Values decide whether a partial index can serve. If none can, the choice ignores them all.
	if p.mayUsePartialIndex() {
		return false
	}
	product := 1
	for i := range p.Predicates {
		leaf := &p.Predicates[i]
		if leaf.Op != cond.In || len(leaf.Spans) > maxShapeSpans || p.Table.mayRepeatInUniqueIndex(leaf.Spans) {
			return false
		}
		product *= max(len(leaf.Spans), 1)
		if product > maxMergedSpans || cond.LeafOn(p.Predicates, leaf.Path) != leaf {
			return false
		}
		if leaf.Path.Form == doc.Words { // the branch holds the words themselves
			return false
		}
		if leaf.Path.InMap() { // each key would be a shape of its own, and fill the cache
			return false
		}
		shape.leaves[i] = leaf.Path
		shape.spans[i] = shapeOf(leaf.Spans)
	}
	for i := range p.Order {
		if p.Order[i].InMap() {
			return false
		}
		shape.order[i] = p.Order[i].Path
		shape.descending[i] = p.Order[i].descending
	}
	shape.anyOrder = p.Spec.AnyOrder
	shape.limited = p.Spec.Limited
	return true
}

func shapeOf(spans span.Set) (shape spansShape) {
	if len(spans) == 1 {
		shape |= hasOneSpan
	}
	if len(spans) > 1 {
		shape |= hasSeveralSpans
	}
	if spans.OnlyPoints() {
		shape |= hasOnlyPoints
	}
	if spans.Selective() {
		shape |= isSelective
	}
	return shape
}

// mayRepeatInUniqueIndex reports whether a set has nil or a zero reference. Any number of
// records may have those, so a unique index is scanned for them and not looked up.
func (t *Table) mayRepeatInUniqueIndex(spans span.Set) bool {
	for i := range spans {
		s := &spans[i]
		if !s.IsPoint {
			continue
		}
		if tuple.IsNil(s.Lo) || slices.ContainsFunc(t.zeroRefs, func(zero []byte) bool { return bytes.Equal(zero, s.Lo) }) {
			return true
		}
	}
	return false
}

// follow makes a cached choice the plan, with the spans of the plan's own values.
func (p *Plan) follow(c *choice) {
	p.inline.branches[0] = c.branch
	p.Branches = p.inline.branches[:]
	p.Mode = c.mode
	b := &p.Branches[0]
	b.Spans = span.Everything
	for i := range b.restrictedColumns {
		b.narrow(i, cond.LeafOn(p.Predicates, b.columns[i].Path).Spans)
	}
	if b.restrictsKey {
		b.Spans = span.CrossProduct(b.Spans, cond.LeafOn(p.Predicates, b.recordKey).Spans)
	}
}
