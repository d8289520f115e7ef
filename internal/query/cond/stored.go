package cond

import (
	"bytes"
	"reflect"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query/span"
)

// This file takes the condition of a partial index to the catalog, and from there to predicates.

// storedOps has each operator that an index can have, by its name in the catalog.
var storedOps = map[catalog.Operator]Op{
	catalog.OpEq: Eq, catalog.OpNe: Ne, catalog.OpLt: Lt, catalog.OpLe: Le, catalog.OpGt: Gt, catalog.OpGe: Ge,
	catalog.OpPrefix: Prefix, catalog.OpContains: Contains, catalog.OpIn: In,
	catalog.OpAnd: And, catalog.OpOr: Or, catalog.OpNot: Not,
}

// storedOperator returns "" for an operator that an index cannot have.
func storedOperator(op Op) catalog.Operator {
	for stored, known := range storedOps {
		if known == op {
			return stored
		}
	}
	return ""
}

// Store returns conditions as the catalog keeps them, with stored names and values.
func (fs *Fields) Store(conds []Cond) (catalog.Conditions, error) {
	if _, err := new(Binder).Bind(nil, fs, conds); err != nil {
		return nil, err
	}
	return fs.storeOperands(And, conds, 0)
}

// storeOperands stores the operands of an And, an Or or a Not.
func (fs *Fields) storeOperands(op Op, conds []Cond, depth int) (operands catalog.Conditions, _ error) {
	for _, c := range conds {
		if op != Or && c.Vacuous() {
			continue
		}
		stored, err := fs.store(c, depth)
		if err != nil {
			return nil, err
		}
		if c.Op == And && op != Or || c.Op == Or && op == Or {
			operands = append(operands, stored.Operands...)
		} else {
			operands = append(operands, stored)
		}
	}
	return operands, nil
}

func (fs *Fields) store(c Cond, depth int) (stored catalog.Condition, err error) {
	stored.Op = storedOperator(c.Op)
	if stored.Op == "" {
		return stored, errs.InField(c.Field, invalid("the condition of an index cannot use %s", c.Op))
	}
	if stored.Op.Combines() {
		if depth == catalog.MaxConditionDepth {
			return stored, errs.New(errs.ErrTooLarge, "the conditions of an index are nested more than %d deep", depth)
		}
		conds, _ := c.Value.([]Cond)
		stored.Operands, err = fs.storeOperands(c.Op, conds, depth+1)
		return stored, err
	}
	f, err := fs.Resolve(c.Field)
	if err != nil {
		return stored, err
	}
	if f.InMap() {
		return stored, errs.InField(c.Field, invalid("the condition of an index cannot use a map's key"))
	}
	stored.Field = f.Name
	stored.Values, err = f.storedValues(c)
	if err != nil {
		return stored, errs.InField(c.Field, err)
	}
	return stored, nil
}

// storedValues returns the values of a comparison in msgpack. They come by way of their
// tuples, so that equal values, such as one instant in two zones, are stored alike.
func (f *Field) storedValues(c Cond) (values [][]byte, _ error) {
	path := f.Path
	declared := f.declared
	arguments := []any{c.Value}
	switch c.Op {
	case Contains:
		path = f.elements
		declared = listElement(declared)
	case In:
		arguments = listedArguments(c.Value.([]any), declared)
	}
	nilTuple, _ := doc.AppendTuple(nil, path.Type, doc.Nil) // nil suits any type
	for _, argument := range arguments {
		encoded, err := appendLiteral(nil, argument, declared, path)
		if err != nil {
			return nil, err
		}
		if path.Nullable && bytes.Equal(encoded, nilTuple) {
			values = append(values, doc.Nil)
			continue
		}
		if path.Type.Kind == shape.Struct {
			return nil, invalid("the condition of an index cannot compare a whole struct: compare its fields one by one")
		}
		value, _, err := doc.FromTuple(nil, path.Type, encoded)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// listedArguments returns the values that the arguments of In stand for.
func listedArguments(values []any, declared *shape.Type) []any {
	if len(values) != 1 || !standsForElements(values[0], declared) {
		return values
	}
	list := reflect.ValueOf(values[0])
	elements := make([]any, list.Len())
	for i := range elements {
		elements[i] = list.Index(i).Interface()
	}
	return elements
}

// BindIndex returns the predicates that all hold for the records in an index of an entity with
// the type t. The index must have passed [catalog.Entity.Check].
func BindIndex(t *shape.Type, x catalog.Index) ([]Predicate, error) {
	return indexBinder{stored: t, folded: x.Folded}.bindOperands(x.Where, AppendAnd)
}

type indexBinder struct {
	stored *shape.Type
	folded []string
}

// bindOperands gathers conditions with add, which is AppendAnd or appendOr.
func (b indexBinder) bindOperands(conds catalog.Conditions, add func([]Predicate, Predicate) []Predicate) ([]Predicate, error) {
	var operands []Predicate
	for _, c := range conds {
		bound, err := b.bind(c)
		if err != nil {
			return nil, err
		}
		operands = add(operands, bound)
	}
	for i := range operands {
		operands[i].Spans = span.Normalize(operands[i].Spans)
	}
	return operands, nil
}

func (b indexBinder) bind(c catalog.Condition) (Predicate, error) {
	switch c.Op {
	case catalog.OpOr:
		operands, err := b.bindOperands(c.Operands, appendOr)
		return combine(Or, operands), err
	case catalog.OpAnd:
		operands, err := b.bindOperands(c.Operands, AppendAnd)
		return combine(And, operands), err
	case catalog.OpNot:
		operands, err := b.bindOperands(c.Operands, AppendAnd)
		return negate(combine(And, operands)), err
	}
	path, err := doc.Resolve(b.stored, c.Field, c.Op == catalog.OpContains)
	if err != nil {
		return Predicate{}, err
	}
	path = path.Folding(b.folded)
	spans, err := storedSpans(c, path)
	if err != nil {
		return Predicate{}, errs.InField(c.Field, err)
	}
	return Predicate{Op: In, Path: path, Spans: spans}, nil
}

// storedSpans returns the values at a path for which a comparison holds.
func storedSpans(c catalog.Condition, path *doc.Path) (_ span.Set, err error) {
	values := make(Tuples, len(c.Values))
	for i, value := range c.Values {
		values[i], err = path.AppendValue(nil, value)
		if err != nil {
			return nil, err
		}
	}
	if c.Op == catalog.OpIn {
		return values.Spans(), nil
	}
	return comparedValues(nil, storedOps[c.Op], values[0], path.Type)
}
