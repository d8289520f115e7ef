package report

import (
	"bytes"
	"maps"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// groups is the running aggregates of some rows. Neither the order in which rows are
// added, nor how they are divided among several that are then merged, changes the result.
type groups struct {
	report *Report
	// byKey has each group under the tuple of its values, which sorts as the groups do.
	byKey map[string]*group

	cells                [][]byte
	key, values, rounded []byte
}

// group is the rows whose values in the groupBy columns compare as equal.
type group struct {
	// values has those cells. Equal values may be stored differently, as 3 and 3.00
	// are, and then these are the least in bytes.
	values []byte
	count  int64
	// states has one for each of the report's aggregates.
	states []state
}

// state is what an aggregate keeps of the values that it has had.
type state struct {
	sum sum
	// best is the least or the greatest value, or nil, and bestKey its tuple.
	best, bestKey []byte
}

func newGroups(r *Report) *groups {
	gs := &groups{report: r, byKey: map[string]*group{}, cells: make([][]byte, r.input.width())}
	if len(r.groupBy) == 0 {
		gs.byKey[""] = gs.newGroup() // it is there even without rows
	}
	return gs
}

func (gs *groups) newGroup() *group {
	return &group{values: bytes.Clone(gs.values), states: make([]state, len(gs.report.aggregates))}
}

// add counts a resolved row in its group.
func (gs *groups) add(row []byte) error {
	cutCells(gs.cells, row)
	g, err := gs.find()
	if err != nil {
		return err
	}
	g.count++
	for i, c := range gs.report.aggregates {
		value := gs.cells[c.cell]
		if msgp.IsNil(value) {
			continue
		}
		if err := gs.aggregate(c, &g.states[i], value); err != nil {
			return ColumnError(c.Name, err)
		}
	}
	return nil
}

// find returns the group of the row in cells, which it adds if that is the first.
func (gs *groups) find() (_ *group, err error) {
	gs.key = gs.key[:0]
	gs.values = gs.values[:0]
	for _, c := range gs.report.groupBy {
		value := c.orZero(gs.cells[c.cell])
		if c.Round != nil {
			gs.rounded = c.Round(gs.rounded[:0], value)
			value = gs.rounded
		}
		gs.values = appendCell(gs.values, value)
		gs.key, err = c.Field.Path.AppendValue(gs.key, value)
		if err != nil {
			return nil, ColumnError(c.Name, err)
		}
	}
	g := gs.byKey[string(gs.key)]
	if g == nil {
		g = gs.newGroup()
		gs.byKey[string(gs.key)] = g
		if err := gs.checkSize(); err != nil {
			return nil, err
		}
	}
	g.offerValues(gs.values)
	return g, nil
}

func (gs *groups) checkSize() error {
	for _, c := range gs.report.groupBy {
		if c.MaxGroups > 0 && len(gs.byKey) > c.MaxGroups {
			return ColumnError(c.Name, errs.New(errs.ErrTooLarge,
				"it has more than the limit of %d different values: add a condition, or group by another field", c.MaxGroups))
		}
	}
	return nil
}

func (g *group) offerValues(values []byte) {
	if bytes.Compare(values, g.values) < 0 {
		g.values = append(g.values[:0], values...)
	}
}

func (gs *groups) aggregate(c *column, s *state, value []byte) (err error) {
	if c.Func == Sum || c.Func == Avg {
		return s.sum.add(c.source(), value)
	}
	gs.key, err = c.Field.Path.AppendValue(gs.key[:0], value)
	if err != nil {
		return err
	}
	s.offer(c.Func, value, gs.key)
	return nil
}

// offer keeps a value if it is the best so far for Min or Max.
func (s *state) offer(f Func, value, key []byte) {
	order := bytes.Compare(key, s.bestKey)
	if f == Max {
		order = -order
	}
	if s.best == nil || order < 0 || order == 0 && bytes.Compare(value, s.best) < 0 {
		s.best = append(s.best[:0], value...)
		s.bestKey = append(s.bestKey[:0], key...)
	}
}

// merge adds the groups of other, which must not be used again.
func (gs *groups) merge(other *groups) {
	for key, from := range other.byKey {
		g := gs.byKey[key]
		if g == nil {
			gs.byKey[key] = from
			continue
		}
		g.offerValues(from.values)
		g.count += from.count
		for i, c := range gs.report.aggregates {
			s := &from.states[i]
			g.states[i].sum.merge(&s.sum)
			if s.best != nil {
				g.states[i].offer(c.Func, s.best, s.bestKey)
			}
		}
	}
}

// each visits the result for each group, in their order.
func (gs *groups) each(visit Visitor) error {
	if err := gs.checkSize(); err != nil { // a merge may have passed the limit
		return err
	}
	results := make([][]byte, len(gs.report.columns))
	for _, key := range slices.Sorted(maps.Keys(gs.byKey)) {
		if err := gs.byKey[key].results(gs.report.columns, results); err != nil {
			return err
		}
		if err := visit(results); err != nil {
			return err
		}
	}
	return nil
}

// results sets the value of each column.
func (g *group) results(columns []column, results [][]byte) (err error) {
	values := g.values
	states := g.states
	for i := range columns {
		c := &columns[i]
		switch c.Func {
		case Count:
			results[i], err = c.countResult(g.count)
		case Value:
			results[i], values = cutCell(values)
			results[i], err = c.comparedResult(results[i])
		default:
			results[i], err = states[0].result(c)
			states = states[1:]
		}
		if err != nil {
			return ColumnError(c.Name, err)
		}
	}
	return nil
}

func (s *state) result(c *column) ([]byte, error) {
	switch {
	case c.Func == Sum, c.Func == Avg && s.sum.count > 0:
		return c.totalResult(&s.sum)
	case s.best == nil:
		return c.noResult(), nil
	}
	return c.comparedResult(s.best)
}

// orZero returns a value of the column's field, or the zero value for a nil that the
// column cannot hold.
func (c *column) orZero(value []byte) []byte {
	if c.zero != nil && msgp.IsNil(value) {
		return c.zero
	}
	return value
}

// noResult returns the value of an aggregate that has had no values.
func (c *column) noResult() []byte {
	if c.Type.Nullable() {
		return doc.Nil
	}
	return doc.Zero(c.Type)
}
