package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// Condition is a test of a record, as a partial index stores it. It compares a field with
// values, or combines other conditions. One that has been shared is never changed.
type Condition struct {
	Op    Operator `json:"op"`
	Field string   `json:"field,omitempty"`
	// Values are scalars or nil, in msgpack, as a record would have them in Field. OpIn has any
	// number, and the other comparisons have one.
	Values   [][]byte   `json:"values,omitempty"`
	Operands Conditions `json:"operands,omitempty"`
}

// Conditions is a list of conditions. Those of an index must all hold.
type Conditions []Condition

// Operator is what a Condition tests.
type Operator string

// The operators.
const (
	OpEq       Operator = "="
	OpNe       Operator = "!="
	OpLt       Operator = "<"
	OpLe       Operator = "<="
	OpGt       Operator = ">"
	OpGe       Operator = ">="
	OpPrefix   Operator = "prefix"
	OpContains Operator = "contains"
	OpIn       Operator = "in"
	OpAnd      Operator = "and"
	OpOr       Operator = "or"
	OpNot      Operator = "not"
)

// MaxConditionDepth bounds how deep OpAnd, OpOr and OpNot nest.
const MaxConditionDepth = 16

// Combines reports whether op has operands, and not a field.
func (op Operator) Combines() bool { return op == OpAnd || op == OpOr || op == OpNot }

// comparisons returns those at any depth.
func (cs Conditions) comparisons() (all []Condition) {
	for _, c := range cs {
		if c.Op.Combines() {
			all = append(all, c.Operands.comparisons()...)
		} else {
			all = append(all, c)
		}
	}
	return all
}

// Fields returns the fields that the conditions read.
func (cs Conditions) Fields() (fields []string) {
	for _, c := range cs.comparisons() {
		fields = append(fields, c.Field)
	}
	return fields
}

// edited returns a copy, in which edit has changed each comparison.
func (cs Conditions) edited(edit func(*Condition)) Conditions {
	cs = slices.Clone(cs)
	for i := range cs {
		c := &cs[i]
		c.Operands = c.Operands.edited(edit)
		c.Values = slices.Clone(c.Values)
		if !c.Op.Combines() {
			edit(c)
		}
	}
	return cs
}

// Renamed returns a copy with other names for the fields.
func (cs Conditions) Renamed(rename func(field string) string) Conditions {
	return cs.edited(func(c *Condition) { c.Field = rename(c.Field) })
}

// String returns text such as `DeletedAt = nil and Plan in ("pro", "team")`, which is the same
// in whatever order operands and values are listed. Entity.Dropped and the journal of a
// migration hold it, so it must not change.
func (cs Conditions) String() string { return cs.join(OpAnd, valueText) }

// join writes the conditions with op between them, and their values as show gives them.
func (cs Conditions) join(op Operator, show func(value []byte) string) string {
	texts := make([]string, len(cs))
	for i, c := range cs {
		texts[i] = c.text(show)
	}
	return joinSorted(texts, " "+string(op)+" ")
}

func joinSorted(texts []string, separator string) string {
	slices.Sort(texts)
	return strings.Join(slices.Compact(texts), separator)
}

func (c Condition) text(show func(value []byte) string) string {
	switch {
	case c.Op == OpNot:
		return "not (" + c.Operands.join(OpAnd, show) + ")"
	case c.Op == OpOr && len(c.Operands) == 0:
		return "false"
	case c.Op.Combines():
		return "(" + c.Operands.join(c.Op, show) + ")"
	}
	texts := make([]string, len(c.Values))
	for i, value := range c.Values {
		texts[i] = show(value)
	}
	values := joinSorted(texts, ", ")
	if c.Op == OpIn {
		values = "(" + values + ")"
	}
	return c.Field + " " + string(c.Op) + " " + values
}

// placeholder stands for any value but nil.
func placeholder(value []byte) string {
	if msgp.IsNil(value) {
		return "nil"
	}
	return "?"
}

func valueText(value []byte) string {
	if at, _, err := doc.ReadTime(value); err == nil && msgp.NextType(value) != msgp.StrType {
		return at.UTC().Format(time.RFC3339Nano)
	}
	scalar, _, _ := msgp.ReadIntfBytes(value) // Check has read it
	switch v := scalar.(type) {
	case nil:
		return "nil"
	case string:
		return strconv.Quote(v)
	case []byte:
		return fmt.Sprintf("0x%x", v)
	}
	return fmt.Sprint(scalar)
}

// checkConditions refuses malformed conditions, and those that do not suit e's fields.
func (e *Entity) checkConditions(cs Conditions, depth int) error {
	if depth > MaxConditionDepth {
		return errs.New(errs.ErrTooLarge, "the conditions of an index are nested more than %d deep", MaxConditionDepth)
	}
	for _, c := range cs {
		var err error
		if c.Op.Combines() {
			err = e.checkConditions(c.Operands, depth+1)
		} else {
			err = e.checkComparison(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Entity) checkComparison(c Condition) error {
	path, err := doc.Resolve(e.Type, c.Field, c.Op == OpContains)
	if err != nil {
		return err
	}
	malformed := errs.InField(c.Field, errs.New(errs.ErrInvalid, "the condition of an index does not suit its type"))
	takesOneValue := slices.Contains([]Operator{OpEq, OpNe, OpLt, OpLe, OpGt, OpGe, OpPrefix, OpContains}, c.Op)
	if c.Op != OpIn && (!takesOneValue || len(c.Values) != 1) {
		return malformed
	}
	if path.Many != (c.Op == OpContains) {
		return malformed
	}
	for _, value := range c.Values {
		if !isScalarOf(path, value) {
			return malformed
		}
	}
	return nil
}
