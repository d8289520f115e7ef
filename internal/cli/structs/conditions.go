package structs

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// conditionFuncs has the function of package mapper for each operator.
var conditionFuncs = map[catalog.Operator]string{
	catalog.OpEq: "Eq", catalog.OpNe: "Ne", catalog.OpLt: "Lt", catalog.OpLe: "Le", catalog.OpGt: "Gt", catalog.OpGe: "Ge",
	catalog.OpPrefix: "Prefix", catalog.OpContains: "Contains", catalog.OpIn: "In[any]",
	catalog.OpAnd: "And", catalog.OpOr: "Or", catalog.OpNot: "Not",
}

// conditions returns those of a partial index as arguments. Entity.Check has passed them.
func (g *generator) conditions(m *model, conds catalog.Conditions) string {
	calls := make([]string, len(conds))
	for i, c := range conds {
		calls[i] = fmt.Sprintf("mapper.%s(%s)", conditionFuncs[c.Op], g.arguments(m, c))
	}
	return strings.Join(calls, ", ")
}

func (g *generator) arguments(m *model, c catalog.Condition) string {
	if c.Op == catalog.OpNot && len(c.Operands) != 1 {
		return g.conditions(m, catalog.Conditions{{Op: catalog.OpAnd, Operands: c.Operands}})
	}
	if c.Op.Combines() {
		return g.conditions(m, c.Operands)
	}
	arguments := []string{strconv.Quote(g.goPath(m, c.Field))}
	for _, value := range c.Values {
		arguments = append(arguments, g.literal(m.FieldType(c.Field).Element(), value))
	}
	return strings.Join(arguments, ", ")
}

// literal returns a Go expression for a scalar of type t, or nil.
func (g *generator) literal(t *shape.Type, value []byte) string {
	if at, _, err := doc.ReadTime(value); t.Kind == shape.Time && err == nil {
		at = at.UTC()
		return fmt.Sprintf("%s(%d, %d, %d, %d, %d, %d, %d, time.UTC)", g.qualified("time", "Date"),
			at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), at.Nanosecond())
	}
	scalar, _, _ := msgp.ReadIntfBytes(value)
	switch v := scalar.(type) {
	case string:
		return g.textLiteral(t, v)
	case []byte:
		return g.textLiteral(t, string(v))
	case float32:
		return g.floatLiteral(float64(v))
	case float64:
		return g.floatLiteral(v)
	case int64, uint64:
		digits := fmt.Sprint(v)
		if _, err := strconv.ParseInt(digits, 10, 32); err != nil { // it may overflow an int
			return fmt.Sprintf("%T(%s)", v, digits)
		}
		return digits
	case bool:
		return strconv.FormatBool(v)
	}
	return "nil"
}

func (g *generator) textLiteral(t *shape.Type, text string) string {
	switch {
	case t.Kind == shape.Bytes:
		return fmt.Sprintf("[]byte(%q)", text)
	case t.Kind.Marshals():
		return fmt.Sprintf("%s(%q)", g.scalarType(t), text)
	}
	return strconv.Quote(text)
}

func (g *generator) floatLiteral(v float64) string {
	switch {
	case math.IsNaN(v):
		return g.qualified("math", "NaN") + "()"
	case math.IsInf(v, 0):
		return fmt.Sprintf("%s(%v)", g.qualified("math", "Inf"), math.Copysign(1, v))
	}
	return fmt.Sprintf("float64(%v)", v)
}
