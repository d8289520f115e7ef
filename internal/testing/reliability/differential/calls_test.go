package differential

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/mapper"
)

// call is one way to run a query. Both sides give their results as SQL rows.
type call[T any] struct {
	name string
	// fit, if set, takes from a query what the call does not accept.
	fit func(q *query)
	got func(ctx context.Context, built mapper.Query[T], q query) ([]string, error)
	sql func(q query) string
	// unordered, if set, says whether the results may come in any order.
	unordered func(q query) bool
}

func rowsOf[T any](records []*T) []string {
	rows := make([]string, len(records))
	for i, r := range records {
		rows[i] = tuple(keyOf(r))
	}
	return rows
}

func keysSQL(q query) string { return q.sql("r.ID") }

func withoutLimits(q *query) {
	q.limit = 0
	q.offset = 0
}

// commonCalls are those that every entity has.
func commonCalls[T any]() []call[T] {
	isUnordered := func(q query) bool { return len(q.order) == 0 && q.limit == 0 && q.offset == 0 }
	return []call[T]{
		{name: "List", got: callList[T], sql: keysSQL},
		{name: "List of whole records", got: callListWhole[T], sql: func(q query) string { return q.sql("r.*") }},
		{name: "All", got: callAll[T], sql: keysSQL, unordered: isUnordered},
		{name: "Page", fit: withoutLimits, got: callPage[T], sql: keysSQL},
		{name: "First", got: callFirst[T], sql: func(q query) string { return "SELECT * FROM (" + keysSQL(q) + ") LIMIT 1" }},
		{name: "Exists", got: callExists[T], sql: func(q query) string { return "SELECT EXISTS (" + keysSQL(q) + ")" }},
		{name: "Count", got: callCount[T], sql: func(q query) string { return "SELECT count(*) FROM (" + keysSQL(q) + ")" }},
	}
}

func callList[T any](ctx context.Context, built mapper.Query[T], _ query) ([]string, error) {
	records, err := built.List(ctx)
	return rowsOf(records), err
}

func callListWhole[T any](ctx context.Context, built mapper.Query[T], _ query) ([]string, error) {
	records, err := built.List(ctx)
	rows := make([]string, len(records))
	for i, r := range records {
		rows[i] = rowOf(*r)
	}
	return rows, err
}

func callAll[T any](ctx context.Context, built mapper.Query[T], _ query) ([]string, error) {
	var records []*T
	for r, err := range built.All(ctx) {
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return rowsOf(records), nil
}

func callPage[T any](ctx context.Context, built mapper.Query[T], q query) ([]string, error) {
	var records []*T
	var cursors []string
	for cursor := ""; !slices.Contains(cursors, cursor); {
		cursors = append(cursors, cursor)
		page, next, err := built.Page(ctx, cursor, q.pageSize)
		if err != nil {
			return nil, err
		}
		records = append(records, page...)
		if len(page) > q.pageSize || (next != "" && len(page) < q.pageSize) {
			return nil, fmt.Errorf("page %d has %d records", len(cursors), len(page))
		}
		if next == "" {
			return rowsOf(records), nil
		}
		cursor = next
	}
	return nil, errors.New("a cursor came twice")
}

func callFirst[T any](ctx context.Context, built mapper.Query[T], _ query) ([]string, error) {
	first, err := built.First(ctx)
	if errors.Is(err, mapper.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return rowsOf([]*T{first}), nil
}

func callCount[T any](ctx context.Context, built mapper.Query[T], _ query) ([]string, error) {
	n, err := built.Count(ctx)
	return []string{tuple(n)}, err
}

func callExists[T any](ctx context.Context, built mapper.Query[T], _ query) ([]string, error) {
	exists, err := built.Exists(ctx)
	return []string{tuple(exists)}, err
}
