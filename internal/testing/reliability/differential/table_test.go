package differential

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/mapper"
)

// table is an entity on both sides.
type table[T any] struct {
	*round
	entity     *entity
	indexes    []index
	collection *mapper.Collection[T, int64]
	calls      []call[T]
}

func register[T any](r *round, e *entity, mostIndexes int, calls []call[T]) *table[T] {
	tb := &table[T]{round: r, entity: e, indexes: r.g.indexes(e, mostIndexes), calls: calls}
	options := r.encryption(e, tb.indexes)
	for _, x := range tb.indexes {
		options = append(options, x.option())
	}
	var err error
	tb.collection, err = mapper.Register[T, int64](r.t.Context(), r.db, options...)
	if err != nil {
		r.t.Fatalf("%s with the indexes %v: %v", e.table, tb.indexes, err)
	}
	return tb
}

// encryption returns the tags of an entity in an encrypted round. Some fields stay clear, so that indexes have both kinds of column.
func (r *round) encryption(e *entity, indexes []index) []mapper.RegisterOption {
	if !r.encrypted || e == customerEntity { // the join from orders has registered it by its tags alone
		return nil
	}
	options := []mapper.RegisterOption{mapper.Tag("_", "encrypt"), mapper.Tag("ID", "clear")}
	for _, f := range e.fields[1:] {
		isIndexed := slices.ContainsFunc(indexes, func(x index) bool { return hasField(x.parts, f) })
		if isIndexed && !strings.Contains(f.path, ".") && r.g.oneIn(3) {
			options = append(options, mapper.Tag(f.path, "clear"))
		}
	}
	return options
}

func keyOf[T any](record *T) int64 { return reflect.ValueOf(record).Elem().FieldByName("ID").Int() }

// change is some writes, for each side.
type change struct {
	onMapper func(ctx context.Context) error
	onOracle func()
}

// change draws up to puts records to write, and up to deletes keys to delete afterwards.
func (tb *table[T]) change(draw func() *T, puts, deletes int) change {
	var records []*T
	drawn := map[int64]bool{}
	for range puts {
		r := draw()
		if !drawn[keyOf(r)] {
			records = append(records, r)
		}
		drawn[keyOf(r)] = true
	}
	keys := upTo(tb.g, deletes, func() int64 { return keyOf(draw()) })
	return change{
		onMapper: func(ctx context.Context) error {
			for batch := range slices.Chunk(records, tb.batchSize()) {
				if err := tb.collection.Put(ctx, batch...); err != nil {
					return err
				}
			}
			for batch := range slices.Chunk(keys, tb.batchSize()) {
				if err := tb.collection.Delete(ctx, batch...); err != nil {
					return err
				}
			}
			return nil
		},
		onOracle: func() {
			replace(tb.oracle, tb.entity.table, records)
			tb.oracle.delete(tb.entity.table, keys)
		},
	}
}

func (tb *table[T]) build(q query) mapper.Query[T] {
	built := tb.collection.Where(conds(q.where)...)
	if len(q.order) > 0 {
		built = built.OrderBy(names(q.order)...)
	}
	if q.limit > 0 {
		built = built.Limit(q.limit)
	}
	if q.offset > 0 {
		built = built.Offset(q.offset)
	}
	if q.filtered {
		built = built.Filter(func(r *T) bool { return keyOf(r)%3 != 0 })
	}
	return built
}

// ask compares the results of n random queries. It reports a difference with the simplest
// query that still shows one.
func (tb *table[T]) ask(ctx context.Context, where string, n int) {
	for range n {
		q := tb.g.query(tb.entity, tb.indexes)
		c := pick(tb.g, tb.calls...)
		if c.fit != nil {
			c.fit(&q)
		}
		if tb.difference(ctx, c, q) == "" {
			continue
		}
		q = tb.simplest(ctx, c, q)
		tb.t.Fatalf("%s %s\nquery:   %v\nindexes: %v\nplan:    %s\nSQL:     %s\n%s",
			c.name, where, q, tb.indexes, tb.build(q).Explain(), c.sql(q), tb.difference(ctx, c, q))
	}
}

func (tb *table[T]) simplest(ctx context.Context, c call[T], q query) query {
	for _, simpler := range q.simpler() {
		if tb.difference(ctx, c, simpler) != "" {
			return tb.simplest(ctx, c, simpler)
		}
	}
	return q
}

// difference returns "" if the two sides agree.
func (tb *table[T]) difference(ctx context.Context, c call[T], q query) string {
	got, err := c.got(ctx, tb.build(q), q)
	if err != nil {
		return "error:   " + err.Error()
	}
	want := tb.oracle.rows(c.sql(q))
	if c.unordered != nil && c.unordered(q) {
		slices.Sort(got)
		slices.Sort(want)
	}
	if slices.Equal(got, want) {
		return ""
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	const shown = 6
	return fmt.Sprintf("%d rows, want %d. After %d that agree:\ngot:     %v\nwant:    %v", len(got), len(want), same,
		got[same:min(same+shown, len(got))], want[same:min(same+shown, len(want))])
}
