package scopesuite_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// note has only tags that every store keeps.
type note struct {
	_       struct{} `kv:"entity=notes"`
	ID      int64    `kv:"key"`
	Tenant  string   `kv:"fold"`
	N       int
	Version int            `kv:"version"`
	NextID  int64          `kv:"ref=notes"`
	Next    *note          `kv:"join=NextID" json:"-"`
	Later   lazy.One[note] `kv:"join=NextID" json:"-"`
}

// row is what is stored of a note. The zero row stands for no note.
type row struct {
	ID      int64
	Tenant  string
	N       int
	Version int
	NextID  int64
}

func rowOf(n *note) row {
	if n == nil {
		return row{}
	}
	return row{n.ID, n.Tenant, n.N, n.Version, n.NextID}
}

func rowsOf(notes []*note) []row {
	rows := []row{}
	for _, n := range notes {
		rows = append(rows, rowOf(n))
	}
	return rows
}

func (r row) note() *note {
	return &note{ID: r.ID, Tenant: r.Tenant, N: r.N, Version: r.Version, NextID: r.NextID}
}

const (
	modelKeys   = 14
	modelValues = 5
)

// model is the notes of two tenants, in the store and in a map.
type model struct {
	t       *testing.T
	ctx     context.Context
	rand    *rand.Rand
	db      *mapper.DB
	all     *mapper.Collection[note, int64]
	sharded bool
	rows    map[int64]row

	// scope is that of the current step, and has the rows for which inside holds.
	scope  *mapper.Collection[note, int64]
	conds  []mapper.Cond
	tenant string
	inside func(row) bool
	// cursor is from the last page of any scope.
	cursor      string
	cursorAfter row
}

func TestTwoTenantsSeeAndChangeOnlyTheirOwnRecords(t *testing.T) {
	teststores.All(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		runModel(t, newDB(t, store), !store.Capabilities().Ordered, 1, 3)
	})
}

func TestAScopeHoldsWithACache(t *testing.T) {
	runModel(t, newDB(t, mock.NewStore(), mapper.Cache(1<<20, time.Hour)), false, 2, 20)
}

func TestAScopeHoldsInEachCodec(t *testing.T) {
	for seed, name := range []string{"msgpack", "json", "scopejson"} {
		t.Run(name, func(t *testing.T) {
			runModel(t, newDB(t, mock.NewStore()), false, uint64(3+seed), 20, mapper.Tag("_", "codec="+name))
		})
	}
}

// pluginJSON is a codec whose records become documents only by way of a Go type.
type pluginJSON struct{}

func init() { codec.Register(pluginJSON{}) }

func (pluginJSON) Name() string                       { return "scopejson" }
func (pluginJSON) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (pluginJSON) Unmarshal(data []byte, v any) error { return json.Unmarshal(bytes.Clone(data), v) }

// runModel makes each call once in each round, and compares the whole store with the map after it.
func runModel(t *testing.T, db *mapper.DB, sharded bool, seed uint64, rounds int, opts ...mapper.RegisterOption) {
	if !sharded {
		opts = append(opts, mapper.Index("Tenant+N"), mapper.Index("N"))
	}
	m := &model{t: t, ctx: t.Context(), rand: rand.New(rand.NewPCG(seed, 0)), db: db, sharded: sharded, rows: map[int64]row{}}
	m.all = register[note](t, db, opts...)
	names := slices.Sorted(maps.Keys(calls))
	step := ""
	defer func() {
		if t.Failed() {
			t.Logf("seed %d, %s, tenant %s, rows %v", seed, step, m.tenant, m.rows)
		}
	}()
	for round := range rounds {
		m.refill()
		m.rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			step = fmt.Sprint("round ", round, ", ", name)
			m.pickScope()
			calls[name](m)
			stored := rowsOf(must(m.all.Where().List(m.ctx))(t))
			equal(t, stored, m.sorted(func(row) bool { return true }))
		}
	}
	equal(t, len(must(db.Verify(m.ctx))(t)), m.danglingRefs())
}

// refill gives most free keys a record, past any scope.
func (m *model) refill() {
	var notes []*note
	for id := int64(1); id <= modelKeys; id++ {
		if _, taken := m.rows[id]; !taken && m.rand.IntN(4) > 0 {
			r := row{ID: id, Tenant: m.anyTenant(), N: m.value(), NextID: m.key()}
			notes = append(notes, r.note())
			m.store(r)
		}
	}
	ok(m.t, m.all.Put(m.ctx, notes...))
}

func (m *model) danglingRefs() (n int) {
	for _, r := range m.rows {
		if m.rows[r.NextID].ID == 0 && r.NextID != 0 {
			n++
		}
	}
	return n
}

func (m *model) key() int64        { return 1 + m.rand.Int64N(modelKeys) }
func (m *model) value() int        { return m.rand.IntN(modelValues) }
func (m *model) anyTenant() string { return []string{"a", "A", "b", "B"}[m.rand.IntN(4)] }

// pickScope takes a tenant's scope, which may be nested in another, or written with Or and Not.
func (m *model) pickScope() {
	tenant := m.anyTenant()
	m.tenant = tenant
	m.inside = func(r row) bool { return r.ID != 0 && strings.EqualFold(r.Tenant, tenant) }
	m.conds = []mapper.Cond{mapper.Eq("Tenant", tenant)}
	switch m.rand.IntN(4) {
	case 0:
		m.conds = []mapper.Cond{mapper.Or(mapper.Not(mapper.Ne("Tenant", tenant)), mapper.Lt("N", 0))}
	case 1:
		m.conds = append(m.conds, mapper.Ne("N", 0))
		m.inside = func(r row) bool { return r.ID != 0 && strings.EqualFold(r.Tenant, tenant) && r.N != 0 }
	}
	m.scope = m.scoped(m.all)
}

func (m *model) scoped(c *mapper.Collection[note, int64]) *mapper.Collection[note, int64] {
	for _, cond := range m.conds {
		c = c.Scope(cond)
	}
	return c
}

// visible returns the row with a key as the scope has it.
func (m *model) visible(id int64) row {
	if r := m.rows[id]; m.inside(r) {
		return r
	}
	return row{}
}

func (m *model) sorted(keep func(row) bool) []row {
	rows := []row{}
	for _, id := range slices.Sorted(maps.Keys(m.rows)) {
		if keep(m.rows[id]) {
			rows = append(rows, m.rows[id])
		}
	}
	return rows
}

func (m *model) store(r row) {
	r.Version++
	m.rows[r.ID] = r
}

// draft returns a row to write under a key: with the stored version, and mostly for the scope's tenant.
func (m *model) draft(id int64) row {
	r := row{ID: id, Tenant: m.tenant, N: m.value(), Version: m.rows[id].Version, NextID: m.key()}
	if m.rand.IntN(4) == 0 {
		r.Tenant = m.anyTenant()
	}
	return r
}

// refusal returns the kind of error that a write of a row gets from the scope, or nil.
func (m *model) refusal(r row) error {
	if old, exists := m.rows[r.ID]; exists && !m.inside(old) || !m.inside(r) {
		return mapper.ErrConstraint
	}
	return nil
}

// wrote checks the outcome of a write of some rows, and applies it to the map.
func (m *model) wrote(err, want error, rows ...row) {
	m.t.Helper()
	fails(m.t, err, want, "")
	if err != nil {
		return
	}
	for _, r := range rows {
		m.store(r)
	}
}

// query returns a random query on the scope, and its results in key order.
func (m *model) query() (mapper.Query[note], []row) {
	n := m.value()
	id := m.key()
	other := m.anyTenant()
	next := func(r row) row { return m.visible(r.NextID) }
	choices := []struct {
		cond  mapper.Cond
		holds func(row) bool
	}{
		{mapper.Ge("N", n), func(r row) bool { return r.N >= n }},
		{mapper.Not(mapper.Eq("N", n)), func(r row) bool { return r.N != n }},
		{mapper.In("ID", id, id+1), func(r row) bool { return r.ID == id || r.ID == id+1 }},
		{mapper.Or(mapper.Eq("Tenant", other), mapper.Eq("N", n)), func(r row) bool { return strings.EqualFold(r.Tenant, other) || r.N == n }},
		{mapper.Not(mapper.Eq("Tenant", other)), func(r row) bool { return !strings.EqualFold(r.Tenant, other) }},
		{mapper.Has("Next"), func(r row) bool { return next(r).ID != 0 }},
		{mapper.Not(mapper.Has("Next")), func(r row) bool { return next(r).ID == 0 }},
		{mapper.Ge("Next.N", n), func(r row) bool { return next(r).ID != 0 && next(r).N >= n }},
		{mapper.Ne("Next.N", n), func(r row) bool { return next(r).ID == 0 || next(r).N != n }},
		{mapper.Has("Next.Next"), func(r row) bool { return next(next(r)).ID != 0 }},
	}
	choice := choices[m.rand.IntN(len(choices))]
	return m.scope.Where(choice.cond), m.sorted(func(r row) bool { return m.inside(r) && choice.holds(r) })
}

// ownQuery is query for a write, whose results do not depend on the records that it has changed.
func (m *model) ownQuery() (mapper.Query[note], []row) {
	n := m.value()
	q := m.scope.Where(mapper.Or(mapper.Eq("N", n), mapper.Ne("Tenant", m.tenant)))
	return q, m.sorted(func(r row) bool { return m.inside(r) && r.N == n })
}

func (m *model) lists(q mapper.Query[note], want []row) {
	m.t.Helper()
	equal(m.t, rowsOf(must(q.List(m.ctx))(m.t)), want)
}

// hasNext checks two levels of a note's relations, both loaded and lazy.
func (m *model) hasNext(n *note) {
	m.t.Helper()
	for level := 0; n != nil && level < 2; level++ {
		equal(m.t, rowOf(n.Next), m.visible(n.NextID))
		m.loadsLater(n)
		n = n.Next
	}
}

func (m *model) loadsLater(n *note) {
	m.t.Helper()
	for level := 0; n != nil && level < 3; level++ {
		later := must(n.Later.Get(m.ctx))(m.t)
		equal(m.t, rowOf(later), m.visible(n.NextID))
		n = later
	}
}

func byValue(a, b row) int { return cmp.Or(cmp.Compare(a.N, b.N), cmp.Compare(a.ID, b.ID)) }
