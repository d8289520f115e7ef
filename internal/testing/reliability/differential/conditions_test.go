package differential

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/mapper"
)

// condition can be given to the mapper, and written in SQL.
type condition struct {
	op       string // the name of the mapper's function
	field    field
	values   []any
	relation relation
	parts    []condition
}

var comparisons = map[string]struct {
	build func(field string, value any) mapper.Cond
	// sql is never NULL, since the mapper's Not has only two values to turn round.
	sql string
}{
	"Eq":       {mapper.Eq, "%s IS %s"},
	"Ne":       {mapper.Ne, "%s IS NOT %s"},
	"Lt":       {mapper.Lt, "coalesce(%s < %s, 0)"},
	"Le":       {mapper.Le, "coalesce(%s <= %s, 0)"},
	"Gt":       {mapper.Gt, "coalesce(%s > %s, 0)"},
	"Ge":       {mapper.Ge, "coalesce(%s >= %s, 0)"},
	"Prefix":   {mapper.Prefix, "instr(%s, %s) IS 1"},
	"Contains": {mapper.Contains, "EXISTS (SELECT 1 FROM json_each(%s) WHERE value = %s)"},
}

func conds(conditions []condition) []mapper.Cond {
	built := make([]mapper.Cond, len(conditions))
	for i, c := range conditions {
		built[i] = c.cond()
	}
	return built
}

func (c condition) cond() mapper.Cond {
	switch c.op {
	case "And":
		return mapper.And(conds(c.parts)...)
	case "Or":
		return mapper.Or(conds(c.parts)...)
	case "Not":
		return mapper.Not(c.parts[0].cond())
	case "Has":
		return mapper.Has(c.relation.name, conds(c.parts)...)
	case "In":
		return mapper.In(c.field.path, c.values...)
	}
	return comparisons[c.op].build(c.field.path, c.values[0])
}

// allSQL is the SQL that holds where a row meets all the conditions.
func allSQL(conditions []condition, row string) string {
	terms := []string{"1"}
	for _, c := range conditions {
		terms = append(terms, "("+c.sql(row)+")")
	}
	return strings.Join(terms, " AND ")
}

func (c condition) sql(row string) string {
	terms := []string{"0"}
	switch c.op {
	case "And":
		return allSQL(c.parts, row)
	case "Not":
		return "NOT (" + c.parts[0].sql(row) + ")"
	case "Or":
		for _, part := range c.parts {
			terms = append(terms, "("+part.sql(row)+")")
		}
		return strings.Join(terms, " OR ")
	case "In":
		for _, v := range c.values {
			terms = append(terms, c.compareSQL("Eq", row, v))
		}
		return strings.Join(terms, " OR ")
	case "Has":
		target := row + "_"
		return fmt.Sprintf("EXISTS (SELECT 1 FROM %s %s WHERE %s AND %s)",
			c.relation.target.table, target, fmt.Sprintf(c.relation.on, row, target), allSQL(c.parts, target))
	}
	return c.compareSQL(c.op, row, c.values[0])
}

func (c condition) compareSQL(op, row string, value any) string {
	text := literal(value)
	if c.field.folded {
		text = "lower(" + text + ")"
	}
	return fmt.Sprintf(comparisons[op].sql, c.field.of(row), text)
}

func (c condition) String() string {
	var args []string
	if name := c.field.path + c.relation.name; name != "" {
		args = append(args, name)
	}
	for _, v := range c.values {
		args = append(args, literal(v))
	}
	for _, part := range c.parts {
		args = append(args, part.String())
	}
	return c.op + "(" + strings.Join(args, ", ") + ")"
}

// simpler returns the lists that differ from conditions by one part less.
func simpler(conditions []condition) [][]condition {
	var lists [][]condition
	for i, c := range conditions {
		with := func(others ...condition) {
			lists = append(lists, slices.Concat(conditions[:i], others, conditions[i+1:]))
		}
		with()
		if c.op != "Has" {
			for _, part := range c.parts {
				with(part)
			}
		}
		for _, parts := range simpler(c.parts) {
			if len(parts) > 0 || c.op == "Has" {
				with(condition{op: c.op, relation: c.relation, parts: parts})
			}
		}
		if len(c.values) > 1 {
			with(condition{op: c.op, field: c.field, values: c.values[1:]})
			with(condition{op: c.op, field: c.field, values: c.values[:len(c.values)-1]})
		}
	}
	return lists
}

func (g *generator) value(f field) any {
	if f.nullable && g.oneIn(6) {
		return nil
	}
	return f.draw(g)
}

func (g *generator) equality(f field) condition {
	if f.list {
		return condition{op: "Contains", field: f, values: []any{f.draw(g)}}
	}
	if g.oneIn(3) {
		values := upTo(g, pick(g, 3, 3, 12), func() any { return g.value(f) })
		return condition{op: "In", field: f, values: values}
	}
	return condition{op: "Eq", field: f, values: []any{g.value(f)}}
}

func (g *generator) comparison(f field) condition {
	if f.list || g.oneIn(3) {
		return g.equality(f)
	}
	if g.oneIn(6) {
		return condition{op: "Ne", field: f, values: []any{g.value(f)}}
	}
	value := f.draw(g)
	op := pick(g, "Lt", "Le", "Gt", "Ge")
	if text, isString := value.(string); isString && g.oneIn(3) {
		op = "Prefix"
		value = string([]rune(text)[:g.IntN(len([]rune(text))+1)])
	}
	return condition{op: op, field: f, values: []any{value}}
}

// condition draws a tree at most depth deep. It prefers the fields in favourites.
func (g *generator) condition(e *entity, favourites []field, depth int) condition {
	if depth == 0 || g.oneIn(2) {
		switch {
		case len(e.paths) > 0 && g.oneIn(6):
			return g.comparison(pick(g, e.paths...))
		case len(favourites) > 0 && !g.oneIn(4):
			return g.comparison(pick(g, favourites...))
		}
		return g.comparison(pick(g, e.fields...))
	}
	if len(e.relations) > 0 && g.oneIn(4) {
		r := pick(g, e.relations...)
		parts := upTo(g, 2, func() condition { return g.condition(r.target, nil, depth-1) })
		return condition{op: "Has", relation: r, parts: parts}
	}
	part := func() condition { return g.condition(e, favourites, depth-1) }
	op := pick(g, "And", "Or", "Or", "Not")
	if op == "Not" {
		return condition{op: op, parts: []condition{part()}}
	}
	return condition{op: op, parts: append(upTo(g, 2, part), part(), part())}
}
