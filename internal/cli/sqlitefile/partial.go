package sqlitefile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// conditionParser turns the WHERE of a partial index into conditions. It takes comparisons of a
// column with constants, under AND, OR and NOT. Each method reports whether it could.
type conditionParser struct {
	*plan
	table *table
	// negated says that the condition is under a NOT. That is moved down to the comparisons,
	// since in SQL neither one nor its negation holds for NULL.
	negated bool
}

func (p *plan) convertCondition(t *table, where tokens) (catalog.Conditions, bool) {
	c, ok := conditionParser{plan: p, table: t}.parse(where, 0)
	if !ok {
		return nil, false
	}
	return combine(catalog.OpAnd, c).Operands, true
}

// combine flattens the operands that have the same operator, as Register does.
func combine(op catalog.Operator, operands ...catalog.Condition) catalog.Condition {
	combined := catalog.Condition{Op: op}
	for _, c := range operands {
		if c.Op == op {
			combined.Operands = append(combined.Operands, c.Operands...)
		} else {
			combined.Operands = append(combined.Operands, c)
		}
	}
	return combined
}

func (p conditionParser) parse(ts tokens, depth int) (catalog.Condition, bool) {
	const depthOfComparison = 2
	if len(ts) == 0 || depth+depthOfComparison >= catalog.MaxConditionDepth {
		return catalog.Condition{}, false
	}
	if parts := ts.split("OR"); len(parts) > 1 {
		return p.parseAll(catalog.OpOr, parts, depth)
	}
	if parts := splitConjunction(ts); len(parts) > 1 {
		return p.parseAll(catalog.OpAnd, parts, depth)
	}
	if rest, found := ts.cut("NOT"); found {
		p.negated = !p.negated
		return p.parse(rest, depth)
	}
	if inner := ts.group(); ts[0] == "(" && len(inner) == len(ts)-2 {
		return p.parse(inner, depth)
	}
	return p.parseComparison(ts)
}

// splitConjunction cuts at each AND that is not that of a BETWEEN.
func splitConjunction(ts tokens) (parts []tokens) {
	inBetween := false
	for _, part := range ts.split("AND") {
		if inBetween {
			last := len(parts) - 1
			parts[last] = slices.Concat(parts[last], tokens{"AND"}, part)
		} else {
			parts = append(parts, part)
		}
		inBetween = !inBetween && part.after("BETWEEN") != nil
	}
	return parts
}

func (p conditionParser) parseAll(op catalog.Operator, parts []tokens, depth int) (catalog.Condition, bool) {
	op = p.effective(op)
	operands := make([]catalog.Condition, len(parts))
	for i, part := range parts {
		var ok bool
		operands[i], ok = p.parse(part, depth+1)
		if !ok {
			return catalog.Condition{}, false
		}
		if c := operands[i]; c.Op == catalog.OpAnd && len(c.Operands) == 1 {
			operands[i] = c.Operands[0]
		}
	}
	if op == catalog.OpOr && slices.ContainsFunc(operands, alwaysHolds) {
		return combine(catalog.OpAnd), true
	}
	return combine(op, operands...), true
}

// alwaysHolds is true of IS NOT NULL on a column that cannot be NULL.
func alwaysHolds(c catalog.Condition) bool { return c.Op == catalog.OpAnd && len(c.Operands) == 0 }

var operators = map[string]catalog.Operator{
	"=": catalog.OpEq, "==": catalog.OpEq, "!=": catalog.OpNe, "<>": catalog.OpNe,
	"<": catalog.OpLt, "<=": catalog.OpLe, ">": catalog.OpGt, ">=": catalog.OpGe,
}

var opposites = map[catalog.Operator]catalog.Operator{
	catalog.OpAnd: catalog.OpOr, catalog.OpOr: catalog.OpAnd,
	catalog.OpEq: catalog.OpNe, catalog.OpNe: catalog.OpEq,
	catalog.OpLt: catalog.OpGe, catalog.OpGe: catalog.OpLt,
	catalog.OpGt: catalog.OpLe, catalog.OpLe: catalog.OpGt,
}

// effective returns an operator, or its opposite under a NOT.
func (p conditionParser) effective(op catalog.Operator) catalog.Operator {
	if p.negated {
		return opposites[op]
	}
	return op
}

func (p conditionParser) parseComparison(ts tokens) (catalog.Condition, bool) {
	if len(ts) > 2 && ts[1] == "." { // the table's name
		ts = ts[2:]
	}
	c := p.table.column(unquote(ts[0]))
	if ts[0][0] == '\'' || c == nil || c.kind == shape.Any {
		return catalog.Condition{}, false
	}
	rest := ts[1:]
	switch {
	case len(rest) == 0:
		return p.testTruth(c, !p.negated)
	case rest.are("IS", "TRUE"), rest.are("IS", "FALSE"):
		condition, ok := p.testTruth(c, rest.are("IS", "TRUE"))
		return condition, ok && !p.negated
	case rest.are("IS", "NULL"), rest.are("ISNULL"):
		return p.testNull(c, !p.negated)
	case rest.are("IS", "NOT", "NULL"), rest.are("NOT", "NULL"), rest.are("NOTNULL"):
		return p.testNull(c, p.negated)
	case operators[rest[0]] != "":
		return p.compare(c, p.effective(operators[rest[0]]), rest[1:])
	}
	return p.parseRange(c, rest)
}

func (p conditionParser) testTruth(c *column, want bool) (catalog.Condition, bool) {
	switch {
	case !want:
		return p.compare(c, catalog.OpEq, tokens{"0"})
	case c.kind == shape.Bool:
		return p.compare(c, catalog.OpEq, tokens{"1"})
	}
	return p.compare(c, catalog.OpNe, tokens{"0"})
}

func (p conditionParser) testNull(c *column, want bool) (catalog.Condition, bool) {
	if want {
		return nilTest(c, catalog.OpEq), p.table.allowsNull(c)
	}
	return p.withoutNil(c, combine(catalog.OpAnd)), true
}

// parseRange parses what follows a column in [NOT] BETWEEN and [NOT] IN.
func (p conditionParser) parseRange(c *column, ts tokens) (catalog.Condition, bool) {
	ts, hasNot := ts.cut("NOT")
	if hasNot {
		p.negated = !p.negated
	}
	if rest, found := ts.cut("BETWEEN"); found {
		bounds := rest.split("AND")
		low, lowOK := p.compare(c, p.effective(catalog.OpGe), bounds[0])
		high, highOK := p.compare(c, p.effective(catalog.OpLe), bounds[len(bounds)-1])
		return combine(p.effective(catalog.OpAnd), low, high), lowOK && highOK
	}
	list, found := ts.cut("IN")
	if !found || len(list.group()) != len(list)-2 {
		return catalog.Condition{}, false
	}
	in, ok := p.compare(c, catalog.OpIn, list.group().split(",")...)
	if p.negated {
		return p.withoutNil(c, catalog.Condition{Op: catalog.OpNot, Operands: catalog.Conditions{in}}), ok
	}
	return in, ok
}

func nilTest(c *column, op catalog.Operator) catalog.Condition {
	return catalog.Condition{Op: op, Field: c.path, Values: [][]byte{doc.Nil}}
}

// withoutNil keeps nil from meeting a condition, since in SQL no comparison holds for NULL.
func (p conditionParser) withoutNil(c *column, condition catalog.Condition) catalog.Condition {
	if !p.table.allowsNull(c) {
		return condition
	}
	return combine(catalog.OpAnd, condition, nilTest(c, catalog.OpNe))
}

func (p conditionParser) compare(c *column, op catalog.Operator, constants ...tokens) (catalog.Condition, bool) {
	comparison := catalog.Condition{Op: op, Field: c.path}
	for _, constant := range constants {
		v, ok := parseConstant(constant)
		if !ok || !p.comparesAlike(c, v) {
			return catalog.Condition{}, false
		}
		stored, err := p.storedValue(c, v)
		if err != nil {
			return catalog.Condition{}, false
		}
		comparison.Values = append(comparison.Values, stored)
	}
	if op == catalog.OpNe {
		return p.withoutNil(c, comparison), true
	}
	return comparison, true
}

func parseConstant(ts tokens) (value, bool) {
	switch {
	case ts.are("TRUE"):
		return int64(1), true
	case ts.are("FALSE"):
		return int64(0), true
	case len(ts) == 1 && ts[0][0] == '\'':
		return unquote(ts[0]), true
	}
	digits := strings.Join(ts, "")
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(digits, 64)
	return f, err == nil && strings.ContainsAny(digits, "0123456789") // not a column named inf
}

// comparesAlike reports whether kvmap compares a column's values with a constant as SQLite does.
func (p conditionParser) comparesAlike(c *column, constant value) bool {
	s := &c.survey
	text, isText := constant.(string)
	switch c.kind {
	case shape.String:
		folded := slices.Contains(p.table.entity.Folded, c.path)
		exact := c.collation == binary && !folded
		caseless := c.collation == noCase && folded && !s.nonASCII
		return isText && s.texts == s.values() && c.declares("CHAR", "CLOB", "TEXT") && (exact || caseless)
	case shape.Time: // SQLite compares the text
		var alone survey
		alone.add(constant)
		alone.addTime(text, p.zone)
		return alone.notTime == nil && !s.severalForms && (s.texts == 0 || alone.firstForm == s.firstForm)
	case shape.Date:
		return isText
	}
	return !isText
}

// storedValue returns a constant as Register would store it, which is by way of its tuple.
func (p conditionParser) storedValue(c *column, constant value) ([]byte, error) {
	encoded, err := c.appendValue(nil, constant, p.zone)
	if err != nil {
		return nil, err
	}
	t := &shape.Type{Kind: c.kind}
	tuple, err := doc.AppendTuple(nil, t, encoded)
	if err != nil {
		return nil, err
	}
	stored, _, err := doc.FromTuple(nil, t, tuple)
	return stored, err
}
