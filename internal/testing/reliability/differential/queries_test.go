package differential

import (
	"fmt"
	"slices"
	"strings"
)

// query is what is asked of both sides.
type query struct {
	entity *entity
	where  []condition
	order  []part
	// A limit of 0 is none.
	limit, offset int
	// filtered adds a Filter function, which drops the keys that are multiples of 3.
	filtered bool
	pageSize int
}

func (q query) String() string {
	return fmt.Sprintf("%s where %v, order %v, limit %d, offset %d, filter %t, pages of %d",
		q.entity.table, q.where, names(q.order), q.limit, q.offset, q.filtered, q.pageSize)
}

// sql selects the results, in their order. SQLite too puts NULL first.
func (q query) sql(columns string) string {
	where := allSQL(q.where, "r")
	if q.filtered {
		where += " AND r.ID % 3 != 0"
	}
	var order []string
	direction := ""
	for _, p := range q.order {
		direction = ""
		if p.descending {
			direction = " DESC"
		}
		order = append(order, p.of("r")+direction)
	}
	order = append(order, "r.ID"+direction)
	limit := q.limit
	if limit == 0 {
		limit = -1
	}
	return fmt.Sprintf("SELECT %s FROM %s r WHERE %s ORDER BY %s LIMIT %d OFFSET %d",
		columns, q.entity.table, where, strings.Join(order, ", "), limit, q.offset)
}

// simpler returns the queries that have one part less.
func (q query) simpler() []query {
	var queries []query
	add := func(change func(*query)) {
		changed := q
		change(&changed)
		queries = append(queries, changed)
	}
	for _, where := range simpler(q.where) {
		add(func(q *query) { q.where = where })
	}
	for i := range q.order {
		add(func(q *query) { q.order = slices.Concat(q.order[:i], q.order[i+1:]) })
	}
	if q.limit > 0 {
		add(func(q *query) { q.limit = 0 })
	}
	if q.offset > 0 {
		add(func(q *query) { q.offset = 0 })
	}
	if q.filtered {
		add(func(q *query) { q.filtered = false })
	}
	return queries
}

// query draws one that most often fits some of the indexes, wholly or nearly.
func (g *generator) query(e *entity, indexes []index) query {
	q := query{entity: e, filtered: g.oneIn(10), pageSize: 1 + g.IntN(g.orders/4+1)}
	favourites := []field{e.fields[0]}
	for _, x := range indexes {
		for _, p := range x.parts {
			favourites = append(favourites, p.field)
		}
	}
	if len(indexes) > 0 {
		for range pick(g, 0, 1, 1, 1, 2) {
			g.aim(&q, pick(g, indexes...))
		}
	}
	for range pick(g, 0, 0, 1, 1, 2) {
		q.where = append(q.where, g.condition(e, favourites, g.IntN(4)))
	}
	g.Shuffle(len(q.where), func(i, j int) { q.where[i], q.where[j] = q.where[j], q.where[i] })
	for range pick(g, 0, 0, 0, 1, 2) {
		q.orderBy(part{pick(g, pick(g, favourites, e.fields)...), g.oneIn(2)})
	}
	if g.oneIn(2) {
		q.limit = pick(g, 1, 2, 5, 20, 300)
	}
	if g.oneIn(5) {
		q.offset = pick(g, 1, 3, 30)
	}
	return q
}

// aim holds an index's first fields to values, and may add a range on the next and an order by the rest.
func (g *generator) aim(q *query, x index) {
	if !g.oneIn(4) {
		q.where = append(q.where, x.where...)
	}
	held := g.IntN(len(x.parts) + 1)
	for _, p := range x.parts[:held] {
		q.where = append(q.where, g.equality(p.field))
	}
	rest := slices.Concat(x.parts[held:], []part{{field: q.entity.fields[0]}})
	for range pick(g, 0, 0, 1, 2) {
		q.where = append(q.where, g.comparison(rest[0].field))
	}
	backwards := g.oneIn(2)
	for _, p := range rest[:g.IntN(len(rest)+1)] {
		p.descending = p.descending != backwards
		if g.oneIn(6) {
			p.descending = !p.descending
		}
		q.orderBy(p)
	}
}

func (q *query) orderBy(p part) {
	if !p.list && !hasField(q.order, p.field) {
		q.order = append(q.order, p)
	}
}
