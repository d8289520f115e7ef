package mappersuite_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

var qSeeds = flag.Int("model.seeds", 12, "how many seeds the model test runs on the mock")

// qPlugin is msgpack under another name, so the mapper must treat it as opaque.
type qPlugin struct{ codec.Codec }

func (qPlugin) Name() string { return "q-plugin" }

func init() {
	msgpack, _ := codec.Lookup("msgpack")
	codec.Register(qPlugin{msgpack})
}

func TestQueriesAgreeWithAPlainSlice(t *testing.T) {
	first := 0 // each kind of store gets seeds of its own
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		seeds := 3
		steps := 50
		if place.Kind == "mock" && !testing.Short() {
			seeds = *qSeeds
			steps = 150
		}
		for seed := first; seed < first+seeds; seed++ {
			run := func(t *testing.T) {
				if seed%2 == 0 {
					qRunModel(t, place.Another(t), seed, steps, "ID", func(r *qRow) int64 { return r.ID })
				} else {
					qRunModel(t, place.Another(t), seed, steps, "Pair", func(r *qRow) qPair { return r.Pair })
				}
			}
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { qTimed(t, place, run) })
		}
		first += seeds
	})
}

// qTimed runs a test that sleeps, on a fake clock where the store allows it.
func qTimed(t *testing.T, place *teststores.Place, test func(*testing.T)) {
	if place.URL == "" {
		synctest.Test(t, test)
	} else {
		test(t)
	}
}

// qModel keeps the same rows in a slice, in an entity with indexes, and in one
// without.
type qModel[K comparable] struct {
	qDice
	t          *testing.T
	place      *teststores.Place
	key, codec string
	keyOf      func(*qRow) K
	keys, rev  int

	db     *mapper.DB
	caps   stores.Capabilities
	tables [2]*mapper.Collection[qRow, K]
	// indexes is those that the first table has been given so far.
	indexes []string
	// orders has the signed parts of each of those, and conditions those of the partial ones.
	orders     map[string][]string
	conditions map[string]qCond
	rows       []qFacts
}

func qRunModel[K comparable](t *testing.T, place *teststores.Place, seed, steps int, key string, keyOf func(*qRow) K) {
	m := &qModel[K]{qDice: qDice{rand.New(rand.NewPCG(uint64(seed), 3))}, t: t, place: place, key: key, keyOf: keyOf}
	m.codec, m.keys = []string{"msgpack", "json", "q-plugin"}[seed%3], qPick(m.qDice, 8, 60, 400, 900)
	m.orders = map[string][]string{}
	m.conditions = map[string]qCond{}
	m.reopen(5)
	if m.caps.MaxBatchOps > 0 || !m.caps.Atomic {
		m.keys = min(m.keys, 60)
	}
	m.fill(m.keys, time.Time{})
	for step := range steps {
		switch {
		case step%50 == 20:
			m.reopen(2)
		case step%50 == 35:
			m.expire()
		case m.caps.Atomic && m.oneIn(10):
			m.transact(t.Context(), 2)
		case m.oneIn(4):
			m.write(t.Context())
		default:
			m.ask(t.Context())
		}
	}
	qSound(t, m.db)
}

// qSound demands that Verify finds nothing.
func qSound(t *testing.T, db *mapper.DB) {
	t.Helper()
	problems, err := db.Verify(t.Context())
	ok(t, err)
	if len(problems) > 0 {
		t.Fatalf("Verify found %v", problems)
	}
}

// reopen declares only new indexes, so the older ones are kept up by a writer
// that does not know them.
func (m *qModel[K]) reopen(indexes int) {
	if m.db != nil {
		ok(m.t, m.db.Close())
	}
	store := m.place.Open(m.t)
	m.db = newDB(m.t, store)
	m.caps = store.Capabilities()
	tags := func(entity string) []mapper.RegisterOption {
		return []mapper.RegisterOption{mapper.Tag("_", "entity="+entity+",codec="+m.codec), mapper.Tag(m.key, "key")}
	}
	indexed := tags("indexed")
	for range indexes {
		kind, index := m.drawIndex()
		if slices.Contains(m.indexes, index) || index == m.key {
			continue
		}
		m.indexes = append(m.indexes, index)
		if !m.caps.Atomic {
			continue // it only guides the queries
		}
		indexed = append(indexed, m.declare(kind, index))
	}
	m.tables = [2]*mapper.Collection[qRow, K]{register[qRow, K](m.t, m.db, indexed...), register[qRow, K](m.t, m.db, tags("bare")...)}
}

// declare returns the option for an index, of which it may make parts descend, and which it
// may give a condition.
func (m *qModel[K]) declare(kind, index string) mapper.RegisterOption {
	parts := strings.Split(index, "+")
	if kind == "words" {
		m.orders[index] = parts
		return mapper.Tag(index, kind)
	}
	for i := range parts {
		parts[i] = qPick(m.qDice, "", "", "-") + parts[i]
	}
	m.orders[index] = parts
	signed := strings.Join(parts, "+")
	if m.oneIn(3) {
		where := m.drawCondition()
		m.conditions[index] = where
		if kind == "unique" {
			return mapper.Unique(signed, where.Cond)
		}
		return mapper.Index(signed, where.Cond)
	}
	if signed == index && len(parts) == 1 {
		return mapper.Tag(index, kind)
	}
	return mapper.Tag("_", kind+"="+signed)
}

// drawCondition compares no whole struct and matches no words, which an index's condition cannot.
func (m *qModel[K]) drawCondition() qCond {
	asker := qAsker{m.qDice, m.sample, []string{"N", "F", "S", "Raw", "On", "At", "P", "PF", "Work.A", "Tags", "Nums"}}
	for {
		if c := asker.cond(2); !strings.Contains(c.text, "qPair") && !strings.Contains(c.text, " match ") {
			return c
		}
	}
}

// inIndex reports whether a row meets the condition of an index, if that has one.
func (m *qModel[K]) inIndex(f qFacts, index string) bool {
	where, partial := m.conditions[index]
	return !partial || where.holds(f)
}

func (m *qModel[K]) drawIndex() (kind, index string) {
	if m.oneIn(8) {
		return "words", "Body"
	}
	if m.oneIn(4) {
		return "unique", qPick(m.qDice, qUniques...)
	}
	fields := append(slices.Clone(qScalars), qPick(m.qDice, qLists[:3]...))
	fields = slices.DeleteFunc(fields, func(f string) bool { return f == "Code" })
	m.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	fields = fields[:qPick(m.qDice, 1, 1, 2, 2, 3)]
	if m.oneIn(4) && !slices.ContainsFunc(fields, func(f string) bool { return slices.Contains(qLists, f) }) {
		fields[m.IntN(len(fields))] = qPick(m.qDice, qLists[:3]...)
	}
	return "index", strings.Join(fields, "+")
}

func (m *qModel[K]) without(keys ...K) []qFacts {
	return slices.DeleteFunc(slices.Clone(m.rows), func(f qFacts) bool { return slices.Contains(keys, m.keyOf(f.qRow)) })
}

// clash returns a unique index that a row would break, whether or not it exists.
func (m *qModel[K]) clash(f qFacts) string {
	for _, index := range qUniques {
		clashes := func(g qFacts) bool {
			return qClash(f, g, index) && m.keyOf(g.qRow) != m.keyOf(f.qRow) && m.inIndex(g, index)
		}
		if m.inIndex(f, index) && slices.ContainsFunc(m.rows, clashes) {
			return index
		}
	}
	return ""
}

func (m *qModel[K]) fresh() qFacts {
	r := m.row(m.keys)
	m.rev++
	r.Rev = m.rev
	return qFactsOf(r)
}

func (m *qModel[K]) sample() qFacts {
	if len(m.rows) == 0 || m.oneIn(5) {
		return m.fresh()
	}
	return qPick(m.qDice, m.rows...)
}

func (m *qModel[K]) fill(n int, until time.Time) {
	var rows []*qRow
	for range n {
		if f := m.fresh(); m.clash(f) == "" {
			if !until.IsZero() {
				f.Until = until
			}
			m.rows = append(m.without(m.keyOf(f.qRow)), f)
			rows = append(rows, f.qRow)
		}
	}
	for _, table := range m.tables {
		qImport(m.t, table, len(rows), func(i int) *qRow { return rows[i] })
	}
}

func qImport[T, K any](t *testing.T, c *mapper.Collection[T, K], n int, row func(i int) *T) {
	t.Helper()
	written, err := c.Import(t.Context(), func(yield func(*T, error) bool) {
		for i := range n {
			if !yield(row(i), nil) {
				return
			}
		}
	})
	ok(t, err)
	if written != n {
		t.Fatalf("imported %d of %d", written, n)
	}
}

func (m *qModel[K]) expire() {
	until := time.Now().Add(40 * time.Millisecond)
	m.fill(m.keys/10+2, until)
	time.Sleep(time.Until(until) + 2*time.Millisecond)
	m.rows = slices.DeleteFunc(m.rows, func(f qFacts) bool { return f.Until.Equal(until) })
}

var errQUndo = errors.New("undo")

// transact runs random steps in a transaction, which may nest or fail.
func (m *qModel[K]) transact(ctx context.Context, depth int) {
	before := m.rows
	undo := m.oneIn(3)
	err := m.db.Update(ctx, func(ctx context.Context) error {
		m.rows = before
		for range m.IntN(12) {
			switch {
			case depth > 0 && m.oneIn(8):
				m.transact(ctx, depth-1)
			case m.oneIn(2):
				m.write(ctx)
			default:
				m.ask(ctx)
			}
		}
		if undo {
			return errQUndo
		}
		return nil
	})
	switch {
	case undo:
		fails(m.t, err, errQUndo)
	case m.caps.MaxBatchOps == 0 || !errors.Is(err, mapper.ErrTooLarge):
		ok(m.t, err)
		return
	}
	m.rows = before
}

func (m *qModel[K]) write(ctx context.Context) {
	switch n := m.IntN(10); {
	case n < 6:
		m.put(ctx)
	case n < 8:
		keys := []K{m.keyOf(m.sample().qRow), m.keyOf(m.sample().qRow)}
		for _, table := range m.tables {
			ok(m.t, table.Delete(ctx, keys...))
		}
		m.rows = m.without(keys...)
	default:
		m.deleteWhere(ctx)
	}
}

func (m *qModel[K]) put(ctx context.Context) {
	f := m.fresh()
	if old := m.sample(); m.oneIn(2) { // most of its index entries stay
		changed := *old.qRow
		changed.Rev = f.Rev
		changed.N = f.N
		changed.Tags = f.Tags
		changed.Until = f.Until
		f = qFactsOf(&changed)
	}
	if index := m.clash(f); index != "" {
		if m.caps.Atomic && slices.Contains(m.indexes, index) {
			fails(m.t, m.tables[0].Put(ctx, f.qRow), mapper.ErrExists)
		}
		return
	}
	m.rows = m.without(m.keyOf(f.qRow))
	if m.oneIn(10) {
		f.Until = time.Now().Add(-time.Hour)
	} else {
		m.rows = append(m.rows, f)
	}
	for _, table := range m.tables {
		ok(m.t, table.Put(ctx, f.qRow))
	}
}

func (m *qModel[K]) query() qQuery {
	index := qPick(m.qDice, m.indexes...)
	fields := strings.Split(index, "+")
	switch m.IntN(8) {
	case 0:
		fields = qPick(m.qDice, []string{m.key}, []string{"Pair.A", "Pair.B"})
	case 1, 2: // so that an Or spans indexes
		fields = append(fields[:1], strings.Split(qPick(m.qDice, m.indexes...), "+")[0], m.key)
	}
	q := qAsker{m.qDice, m.sample, fields}.query()
	if where, partial := m.conditions[index]; partial && !m.oneIn(4) {
		q.where = qCombine(false, []qCond{q.where, where})
	}
	// Turn the index's descending parts round, so that it often gives the order.
	for i, part := range q.order {
		field, descends := strings.CutPrefix(part, "-")
		if slices.Contains(m.orders[index], "-"+field) {
			q.order[i] = field
			if !descends {
				q.order[i] = "-" + field
			}
		}
	}
	return q
}

func (m *qModel[K]) deleteWhere(ctx context.Context) {
	q := m.query()
	if len(q.answer(m.rows, m.key)) > len(m.rows)/8 {
		q.limit = m.IntN(len(m.rows)/8 + 1)
	}
	want := q.answer(m.rows, m.key)
	for _, table := range m.tables {
		built := q.on(table.Where(mapper.Ne("ID", 0)))
		if n, err := built.Delete(ctx); err != nil || n != len(want) {
			m.t.Fatalf("Delete of %v\n%s\ngave %d, %v; want %d", q, built.Explain(), n, err, len(want))
		}
	}
	m.rows = slices.DeleteFunc(slices.Clone(m.rows), func(f qFacts) bool { return slices.Contains(want, f.Rev) })
}

// ask runs a random query in every way.
func (m *qModel[K]) ask(ctx context.Context) {
	q := m.query()
	want := q.answer(m.rows, m.key)
	built := q.on(m.tables[qPick(m.qDice, 0, 0, 0, 0, 1)].Where())
	check := func(how string, rows []*qRow, err error, want []int) {
		m.t.Helper()
		got := qEach(rows, func(r *qRow) int { return r.Rev })
		if how == "All" && len(q.order) == 0 && q.limit < 0 && q.offset == 0 {
			slices.Sort(got)
			want = slices.Sorted(slices.Values(want))
		}
		if err != nil || !slices.Equal(got, want) {
			m.t.Fatalf("%s of %v\n%s, with key %s and indexes %v\n got %v, %v\nwant %v", how, q, built.Explain(), m.key, m.indexes, got, err, want)
		}
	}
	rows, err := built.List(ctx)
	check("List", rows, err, want)
	rows, err = qAll(ctx, built)
	check("All", rows, err, want)
	if n, err := built.Count(ctx); err != nil || n != len(want) {
		m.t.Fatalf("Count of %v\n%s\ngave %d, %v; want %d", q, built.Explain(), n, err, len(want))
	}
	if first, err := built.First(ctx); len(want) == 0 {
		fails(m.t, err, mapper.ErrNotFound)
	} else {
		check("First", []*qRow{first}, err, want[:1])
	}
	if q.limit < 0 && q.offset == 0 {
		rows, err = qPages(ctx, built, len(want)/(1+m.IntN(6))+m.IntN(2))
		check("Page", rows, err, want)
	}
}

func qEach[T, V any](rows []*T, value func(*T) V) (values []V) {
	for _, r := range rows {
		if r != nil {
			values = append(values, value(r))
		}
	}
	return values
}

func qAll[T any](ctx context.Context, q mapper.Query[T]) (rows []*T, err error) {
	for r, err := range q.All(ctx) {
		if err != nil {
			return rows, err
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// qPages returns all pages. Each but the last must be full, and none empty.
func qPages[T any](ctx context.Context, q mapper.Query[T], size int) (rows []*T, err error) {
	size = max(size, 1)
	for cursor := ""; ; {
		page, next, err := q.Page(ctx, cursor, size)
		if err == nil && (len(page) > size || next != "" && len(page) < size || cursor != "" && len(page) == 0 || next != "" && next == cursor) {
			err = fmt.Errorf("a page of %d has %d rows, and the cursor %q", size, len(page), next)
		}
		rows = append(rows, page...)
		cursor = next
		if err != nil || next == "" {
			return rows, err
		}
	}
}
