package mapper

import (
	"context"
	"reflect"

	"github.com/kvmap/kvmap/internal/mem"
)

// Select fills an R from each result of q, or from each group of results if R has a
// count, sum, avg, min or max. R is a struct, whose fields say what they hold:
//
//	type Sales struct {
//		Year    int                                           // the field Year
//		Country string          `kv:"from=Customer.Country"` // through a join, or a map's key
//		Orders  int             `kv:"count"`
//		Total   decimal.Decimal `kv:"sum=Total"`             // also avg=, min= and max=
//	}
//
// The fields that are not aggregates are what it groups by, and groups come in their
// order. Without any there is one row. The query's Limit and Offset apply to records,
// before they are grouped.
//
// Nil is left out of sum, avg, min and max. Sums of integers and decimals are exact. A number
// that does not fit its field is ErrTooLarge. docs/reports.md has the rules.
func Select[R, T any](ctx context.Context, q Query[T]) ([]R, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	results := []R{}
	next := func() mem.Pointer {
		var zero R
		results = append(results, zero)
		return mem.Of(&results[len(results)-1])
	}
	_, err := q.query.Collection.Observe(ctx, "select", func(ctx context.Context) (_ int, err error) {
		err = q.query.Select(ctx, reflect.TypeFor[R](), next)
		return ifDone(len(results), err)
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
