package mapper

import (
	"reflect"

	"github.com/kvmap/kvmap/internal/query"
)

// Cond is a condition on a record. A field is named by its Go name, with dots
// for nesting. A path may go through map keys, as in "Labels.env", and through
// single joins and backrefs, as in "Customer.Country". Where the key or the
// record is missing, the value is nil.
//
// A value must convert to the field's type without loss, number to number or
// string to string. Any other value, or an unknown field, makes the query fail
// with ErrInvalid. A pointer compares by its target. Nil and NaN match Eq, sort
// first, and never match Lt, Le, Gt or Ge.
type Cond struct{ cond query.Cond }

func compare(op query.Op, field string, value any) Cond {
	return Cond{query.Cond{Op: op, Field: field, Value: frozen(value)}}
}

// frozen copies a slice, or a pointer's target, so that the caller may reuse it.
func frozen(value any) any {
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Slice && !v.IsNil():
		return reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v).Interface()
	case v.Kind() == reflect.Pointer && !v.IsNil():
		target := reflect.New(v.Type().Elem())
		target.Elem().Set(v.Elem())
		return target.Interface()
	}
	return value
}

// Eq holds where the field equals value.
func Eq(field string, value any) Cond { return compare(query.Eq, field, value) }

// Ne holds wherever Eq does not.
func Ne(field string, value any) Cond { return compare(query.Ne, field, value) }

// Lt holds where the field is less than value.
func Lt(field string, value any) Cond { return compare(query.Lt, field, value) }

// Le holds where the field is at most value.
func Le(field string, value any) Cond { return compare(query.Le, field, value) }

// Gt holds where the field is greater than value.
func Gt(field string, value any) Cond { return compare(query.Gt, field, value) }

// Ge holds where the field is at least value.
func Ge(field string, value any) Cond { return compare(query.Ge, field, value) }

// Prefix holds where a string or bytes field begins with value.
func Prefix(field string, value any) Cond { return compare(query.Prefix, field, value) }

// Contains holds where a list has an element that equals value. It also reaches
// into a list of structs, as in Contains("Lines.SKU", "A-1").
func Contains(field string, value any) Cond { return compare(query.Contains, field, value) }

// Match holds where a string field, or a list of strings, has every word of text, in any
// order, whatever their case and accents. A word that ends in * is a prefix. Text without
// a word matches nothing, and one with more than 64 different words is ErrTooLarge.
//
// The tag words gives the field an index for it. Without that, the query scans.
func Match(field, text string) Cond { return compare(query.Match, field, text) }

// In holds where the field equals one of the values. Given one slice it uses
// the elements, and given no values it matches nothing.
func In[V any](field string, values ...V) Cond {
	boxed := make([]any, len(values))
	for i, v := range values {
		boxed[i] = frozen(v)
	}
	return Cond{query.Cond{Op: query.In, Field: field, Value: boxed}}
}

// Has holds where a join or backref field has a record that meets all of conds, which
// name the fields of that record. Not(Has("Albums")) holds where it has none. A key whose
// record is gone counts as none, and a backref's order and limit play no part.
func Has(join string, conds ...Cond) Cond {
	return Cond{query.Cond{Op: query.Has, Field: join, Value: concat(nil, conds)}}
}

// And holds where every condition does.
func And(conds ...Cond) Cond { return combine(query.And, conds) }

// Or holds where any condition does.
func Or(conds ...Cond) Cond { return combine(query.Or, conds) }

// Not holds wherever the condition does not.
func Not(cond Cond) Cond { return combine(query.Not, []Cond{cond}) }

func combine(op query.Op, conds []Cond) Cond {
	return Cond{query.Cond{Op: op, Value: concat(nil, conds)}}
}

// concat returns a new list of the first conditions and then the others.
func concat(first []query.Cond, conds []Cond) []query.Cond {
	all := append(make([]query.Cond, 0, len(first)+len(conds)), first...)
	for _, c := range conds {
		all = append(all, c.cond)
	}
	return all
}
