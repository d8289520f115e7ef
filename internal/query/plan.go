package query

import (
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
)

// Plan says how a query runs.
type Plan struct {
	table *Table
	spec  Spec
	// tests must all hold.
	tests []test
	order []sortField
	// reverse is the direction of ties, and of a scan that gives the order.
	reverse bool

	// branches find the candidates between them.
	branches []branch
	mode     mode
	// after is the sort key that a page's results follow, and afterKey the
	// record key in it.
	after, afterKey []byte

	room room
}

// room saves a small query from allocating as it is planned.
type room struct {
	tests    [2]test
	branches [1]branch
	order    [1]sortField
	spans    [2]span
	values   [2][48]byte
	used     int // of spans and values
}

// value returns an empty buffer for a condition's value, and an empty set.
func (r *room) value() ([]byte, spans) {
	if r.used == len(r.values) {
		return nil, nil
	}
	r.used++
	return r.values[r.used-1][:0], r.spans[r.used-1 : r.used-1 : r.used]
}

type sortField struct {
	column
	descends bool
}

// mode is how results get their order.
type mode uint8

const (
	// streamed results are in order as the branches find them.
	streamed mode = iota
	// merged results are put in key order before their records are read.
	merged
	// sorted results are put in order afterwards.
	sorted
)

// branch is the parts of one way that may have results.
type branch struct {
	*way
	spans spans
	// fixed counts the leading columns that are held to single values, and
	// constant has a bit for each that is held to just one.
	fixed    int
	constant uint64
	// narrowed says that the next column is held to a range.
	narrowed bool
	// exact says that whatever lies in the spans passes every test.
	exact bool
	// repeats says that a record may lie in the spans more than once.
	repeats bool
	// lookup says that each span is one whole key, which a get can fetch.
	lookup bool
	// inOrder says that a scan gives the order that the query asks for.
	inOrder bool
}

// maxSpans bounds the ranges that the values of several columns multiply to.
const maxSpans = 4096

// Plan binds a query and picks how to run it.
func (t *Table) Plan(spec Spec) (*Plan, error) {
	p := new(Plan)
	return p, t.PlanInto(p, spec)
}

// PlanInto is Plan for a zero Plan that the caller has.
func (t *Table) PlanInto(p *Plan, spec Spec) error {
	p.table = t
	p.spec = spec
	if err := p.bindSpec(); err != nil {
		return errs.InRecord(t.entity.Name, nil, err)
	}
	p.branches = append(p.room.branches[:0], p.best(p.tests))
	if p.branches[0].fixed == 0 {
		p.tryUnion()
	}
	switch b := &p.branches[0]; {
	case spec.AnyOrder && len(p.order) == 0 || len(p.branches) == 1 && b.inOrder:
		p.mode = streamed
	case t.ordered && p.byKey():
		p.mode = merged
	default:
		p.mode = sorted
	}
	return nil
}

// Among plans a query for those of some keys whose records pass conditions.
func (t *Table) Among(keys Tuples, conds []Cond) (*Plan, error) {
	p := &Plan{table: t, spec: Spec{Conds: conds}}
	p.branches = []branch{{way: t.ways[0], spans: keys.spans(), fixed: 1, lookup: true, inOrder: true}}
	return p, errs.InRecord(t.entity.Name, nil, p.bindSpec())
}

func (p *Plan) bindSpec() (err error) {
	if p.spec.Limit < 0 || p.spec.Offset < 0 {
		return invalid("Limit and Offset cannot be negative")
	}
	p.order = p.room.order[:0]
	for _, name := range p.spec.Order {
		name, descends := strings.CutPrefix(name, "-")
		f, err := p.table.field(name)
		if err != nil {
			return err
		}
		if f.Many || !f.Type.Ordered() {
			return errs.InField(name, invalid("cannot order by it: a list, a map or a type that marshals itself has no order"))
		}
		p.order = append(p.order, sortField{f.column, descends})
		p.reverse = descends
	}
	if p.spec.Counting {
		p.order = nil
		p.reverse = false
		p.spec.AnyOrder = true
	}
	p.tests, err = p.bindAll(p.room.tests[:0], p.spec.Conds, 0)
	return err
}

// byKey reports whether the query's order is that of the keys.
func (p *Plan) byKey() bool { return p.gives(&branch{way: p.table.ways[0]}) }

// best returns the branch that promises the least work for tests.
func (p *Plan) best(tests []test) branch {
	best := branch{way: p.table.ways[0], spans: everything, exact: len(tests) == 0}
	best.inOrder = p.table.ordered && (len(p.order) == 0 || p.gives(&best))
	for _, w := range p.table.ways {
		if len(p.order) == 0 && leafOn(tests, &w.columns[0]) == nil {
			continue
		}
		if b, ok := p.branch(w, tests); ok && b.rank() > best.rank() {
			best = b
		}
	}
	return best
}

var everything = spans{{}}

// rank orders branches with no statistics to go by, so it trusts a condition
// over an order: a scan for the order's sake may pass any number of records
// before the first match.
func (b *branch) rank() int {
	rank := 0
	for _, better := range [...]bool{b.narrowed, b.inOrder, b.exact, b.index == nil} {
		rank <<= 1
		if better {
			rank++
		}
	}
	if b.lookup || len(b.spans) == 0 {
		rank += 1 << 16
	}
	return rank + b.fixed<<4
}

// branch fits tests to the columns of a way, from the first on.
func (p *Plan) branch(w *way, tests []test) (b branch, ok bool) {
	b = branch{way: w, spans: everything}
	used := 0
	for i := range w.columns {
		c := &w.columns[i]
		leaf := leafOn(tests, c)
		if leaf == nil || i > 0 && len(b.spans)*len(leaf.spans) > max(maxSpans, len(b.spans), len(leaf.spans)) {
			break
		}
		used++
		if i == 0 {
			b.spans = leaf.spans
		} else {
			b.spans = extend(b.spans, leaf.spans)
		}
		if !leaf.spans.points() {
			b.narrowed = leaf.spans.narrow()
			break
		}
		b.fixed++
		b.repeats = b.repeats || c.Many && len(leaf.spans) > 1
		if len(leaf.spans) == 1 {
			b.constant |= 1 << i
		}
	}
	// A record whose list is empty has no entry, so a list must be searched.
	if slices.ContainsFunc(w.columns[b.fixed:], func(c column) bool { return c.Many }) {
		return b, false
	}
	b.exact = used == len(tests)
	b.lookup = b.fixed == len(w.columns) && (w.index == nil || !slices.ContainsFunc(b.spans, func(s span) bool { return !w.index.Claims(s.lo) }))
	b.inOrder = !b.repeats && p.gives(&b)
	return b, b.lookup || p.table.ordered && (b.fixed > 0 || b.narrowed || b.inOrder)
}

func leafOn(tests []test, c *column) *test {
	for i := range tests {
		if tests[i].isLeafOn(c.Path) {
			return &tests[i]
		}
	}
	return nil
}

// gives reports whether a scan of b, in the direction of ties, has the query's
// order. It compares the leaves that each sorts by, up to where the key decides,
// leaving out those that the branch holds constant.
func (p *Plan) gives(b *branch) bool {
	if len(b.spans) <= 1 && (b.lookup || len(p.order) == 0 && b.fixed == len(b.columns)) {
		return true
	}
	var seenRoom, haveRoom [8]string
	seen := seenRoom[:0]
	have := haveRoom[:0]
	key := p.table.key().leaves
	for i, c := range b.columns {
		if b.constant&(1<<i) == 0 {
			have = append(have, c.leaves...)
		} else if !c.Many {
			seen = append(seen, c.leaves...)
		}
	}
	have = append(have, key...)
	for i := range len(p.order) + 1 {
		want := key
		descends := p.reverse
		if i < len(p.order) {
			want = p.order[i].leaves
			descends = p.order[i].descends
		}
		for _, leaf := range want {
			for len(have) > 0 && slices.Contains(seen, have[0]) {
				have = have[1:]
			}
			switch {
			case slices.Contains(seen, leaf):
			case !slices.ContainsFunc(key, func(part string) bool { return !slices.Contains(seen, part) }):
				return true
			case have[0] != leaf || descends != p.reverse:
				return false
			default:
				seen = append(seen, leaf)
			}
		}
	}
	return true
}

// tryUnion uses a branch for each arm of an Or, if every arm has a narrow one.
func (p *Plan) tryUnion() {
	for i, t := range p.tests {
		if t.op != Or {
			continue
		}
		union := make([]branch, 0, len(t.inner))
		for _, arm := range t.inner {
			b := p.best(conjoin(slices.Delete(slices.Clone(p.tests), i, i+1), arm))
			if b.fixed == 0 && (!b.narrowed || p.branches[0].narrowed) {
				break
			}
			union = append(union, b)
		}
		if len(t.inner) == 0 { // Or() matches nothing
			p.branches[0] = branch{way: p.table.ways[0], exact: true, lookup: true, inOrder: true}
			return
		}
		if len(union) == len(t.inner) {
			p.branches = union
			return
		}
	}
}

// exact reports whether every candidate passes the tests.
func (p *Plan) exact() bool {
	return !slices.ContainsFunc(p.branches, func(b branch) bool { return !b.exact })
}

// UsesIndex reports whether the plan reads an index.
func (p *Plan) UsesIndex() bool {
	return slices.ContainsFunc(p.branches, func(b branch) bool { return b.index != nil })
}

// Movable reports whether a write can move a record from the part of the plan's
// branches that has been read to the part that has not.
func (p *Plan) Movable() bool {
	b := &p.branches[0]
	return p.mode == streamed && (len(p.branches) > 1 || b.index != nil && (b.fixed < len(b.columns) || len(b.spans) > 1))
}
