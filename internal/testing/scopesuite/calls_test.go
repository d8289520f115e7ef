package scopesuite_test

import (
	"cmp"
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

// calls has a step of the model for each method of Collection and Query, and for each
// function that takes one.
var calls = map[string]func(m *model){
	"Collection.Scope": func(m *model) {
		other := m.anyTenant()
		want := m.sorted(func(r row) bool { return m.inside(r) && strings.EqualFold(r.Tenant, other) })
		m.lists(m.scope.Scope(mapper.Eq("Tenant", other)).Where(), want)
	},
	"Collection.Get": func(m *model) {
		for range 4 {
			id := m.key()
			got, err := m.scope.Get(m.ctx, id)
			fails(m.t, err, m.notFound(id), "")
			equal(m.t, rowOf(got), m.visible(id))
			m.loadsLater(got)
		}
	},
	"Collection.GetMany": func(m *model) {
		ids := []int64{m.key(), m.key(), m.key(), m.key()}
		ok(m.t, m.inView(func(ctx context.Context) error {
			got, err := m.scope.GetMany(ctx, ids)
			for i, n := range got {
				equal(m.t, rowOf(n), m.visible(ids[i]))
			}
			return err
		}))
	},
	"Collection.With": func(m *model) {
		for _, c := range []*mapper.Collection[note, int64]{m.scope.With("Next.Next"), m.scoped(m.all.With("Next.Next"))} {
			notes := must(c.Where().List(m.ctx))(m.t)
			equal(m.t, rowsOf(notes), m.sorted(m.inside))
			for _, n := range notes {
				m.hasNext(n)
			}
		}
	},
	"Collection.Saving": func(m *model) {
		for _, c := range []*mapper.Collection[note, int64]{m.scope.Saving("Next"), m.scoped(m.all.Saving("Next"))} {
			parent := m.draft(m.key())
			child := m.draft(parent.ID%modelKeys + 1)
			parent.NextID = child.ID
			n := parent.note()
			n.Next = child.note()
			want := cmp.Or(m.refusal(parent), m.refusal(child))
			if m.sharded && want != nil && m.refusal(child) == nil {
				m.store(child) // it is written first, and on its own
			}
			m.wrote(c.Put(m.ctx, n), want, parent, child)
		}
	},
	"Collection.Put": func(m *model) {
		r := m.draft(m.key())
		want := m.refusal(r)
		if m.rows[r.ID] != m.visible(r.ID) {
			r.Version = m.value() // an ErrConflict would show the stored one
		}
		n := r.note()
		m.wrote(m.scope.Put(m.ctx, n), want, r)
		if want == nil {
			m.loadsLater(n)
		}
	},
	"Collection.Insert": func(m *model) {
		r := m.draft(m.key())
		r.Version = 0
		want := m.refusal(r)
		if m.visible(r.ID).ID != 0 && want != nil {
			return // it has two faults, and either may be reported
		}
		if m.visible(r.ID).ID != 0 {
			want = mapper.ErrExists
		}
		m.wrote(m.scope.Insert(m.ctx, r.note()), want, r)
	},
	"Collection.Import": func(m *model) {
		r := m.draft(m.key())
		_, err := m.scope.Import(m.ctx, func(yield func(*note, error) bool) { yield(r.note(), nil) })
		m.wrote(err, m.refusal(r), r)
	},
	"Collection.Delete": func(m *model) {
		ids := []int64{m.key(), m.key()}[:1+m.rand.IntN(2)]
		ok(m.t, m.scope.Delete(m.ctx, ids...))
		for _, id := range ids {
			delete(m.rows, m.visible(id).ID)
		}
	},
	"Collection.Modify": func(m *model) {
		r := m.draft(m.key())
		_, err := m.scope.Modify(m.ctx, r.ID, m.changeTo(r))
		m.wrote(err, cmp.Or(m.notFound(r.ID), m.refusal(r)), r)
	},
	"Collection.Upsert": func(m *model) {
		r := m.draft(m.key())
		_, err := m.scope.Upsert(m.ctx, r.ID, m.changeTo(r))
		m.wrote(err, m.refusal(r), r)
	},
	"Collection.Reindex": func(m *model) { fails(m.t, m.scope.Reindex(m.ctx), mapper.ErrInvalid, "without a scope") },
	"Collection.Where":   func(m *model) { m.lists(m.scope.Where(), m.sorted(m.inside)) },

	"Query.List": func(m *model) {
		for range 4 {
			m.lists(m.query())
		}
	},
	"Query.Where": func(m *model) {
		q, want := m.query()
		m.lists(q.Where(mapper.Or(mapper.Ne("Tenant", m.tenant), mapper.And())), want)
	},
	"Query.Filter": func(m *model) {
		q, want := m.query()
		m.lists(q.With("Next").Filter(func(n *note) bool { return m.inside(rowOf(n)) && rowOf(n.Next) == m.visible(n.NextID) }), want)
	},
	"Query.With": func(m *model) {
		q, _ := m.query()
		for _, n := range must(q.With("Next.Next").List(m.ctx))(m.t) {
			m.hasNext(n)
		}
	},
	"Query.OrderBy": func(m *model) {
		q, want := m.query()
		slices.SortFunc(want, byValue)
		m.lists(q.OrderBy("N"), want)
	},
	"Query.Limit": func(m *model) {
		q, want := m.query()
		m.lists(q.Limit(2), want[:min(2, len(want))])
	},
	"Query.Offset": func(m *model) {
		q, want := m.query()
		m.lists(q.Offset(2), want[min(2, len(want)):])
	},
	"Query.All": func(m *model) {
		q, want := m.query()
		got := []row{}
		for n, err := range q.OrderBy("ID").All(m.ctx) {
			ok(m.t, err)
			got = append(got, rowOf(n))
			m.loadsLater(n)
		}
		equal(m.t, got, want)
	},
	"Query.First": func(m *model) {
		q, want := m.query()
		first := append(want, row{})[0]
		got, err := q.First(m.ctx)
		fails(m.t, err, m.notFound(first.ID), "")
		equal(m.t, rowOf(got), first)
	},
	"Query.Exists": func(m *model) {
		q, want := m.query()
		equal(m.t, must(q.Exists(m.ctx))(m.t), len(want) > 0)
	},
	"Query.Count": func(m *model) {
		q, want := m.query()
		equal(m.t, must(q.Count(m.ctx))(m.t), len(want))
		equal(m.t, must(m.scope.Where().Count(m.ctx))(m.t), len(m.sorted(m.inside)))
	},
	"Query.Page": func(m *model) {
		for range 3 { // the first goes on from the cursor of an earlier step, and so of another scope
			want := m.sorted(func(r row) bool { return m.inside(r) && (m.cursor == "" || byValue(r, m.cursorAfter) > 0) })
			slices.SortFunc(want, byValue)
			page, next, err := m.scope.Where().OrderBy("N").Page(m.ctx, m.cursor, 1)
			ok(m.t, err)
			equal(m.t, rowsOf(page), want[:min(1, len(want))])
			equal(m.t, next != "", len(want) > 1)
			m.cursor = next
			m.cursorAfter = append(want, row{})[0]
		}
	},
	"Query.Explain": func(m *model) {
		plan := m.scope.Where(mapper.Eq("N", 1)).Explain()
		equal(m.t, plan, m.all.Where(m.conds...).Where(mapper.Eq("N", 1)).Explain())
	},
	"Query.Update": func(m *model) {
		q, want := m.ownQuery()
		_, err := q.Update(m.ctx, func(n *note) error {
			n.Tenant = "c"
			return nil
		})
		if len(want) > 0 {
			fails(m.t, err, mapper.ErrConstraint, "outside")
		}
		updated, err := q.Update(m.ctx, func(n *note) error {
			n.N = modelValues - 1
			return nil
		})
		for i := range want {
			want[i].N = modelValues - 1
		}
		m.wrote(err, nil, want...)
		equal(m.t, updated, len(want))
	},
	"Query.Delete": func(m *model) {
		fails(m.t, errorOf(m.scope.Where().Delete(m.ctx)), mapper.ErrInvalid, "needs a condition")
		q, want := m.ownQuery()
		equal(m.t, must(q.Delete(m.ctx))(m.t), len(want))
		for _, r := range want {
			delete(m.rows, r.ID)
		}
	},

	"Select": func(m *model) {
		type line struct {
			ID   int64
			Next *int64 `kv:"from=Next.ID"`
		}
		type total struct {
			Count int `kv:"count"`
		}
		q, want := m.query()
		for _, q := range []mapper.Query[note]{q, q.Filter(func(*note) bool { return true })} {
			lines := must(mapper.Select[line](m.ctx, q))(m.t)
			equal(m.t, len(lines), len(want))
			for i, l := range lines {
				equal(m.t, l.ID, want[i].ID)
				equal(m.t, *cmp.Or(l.Next, new(int64)), m.visible(want[i].NextID).ID)
			}
			equal(m.t, must(mapper.Select[total](m.ctx, q))(m.t), []total{{len(want)}})
		}
	},
}

// testedApart has the calls that last beyond a step of the model, each with its test.
var testedApart = map[string]func(*testing.T){
	"Collection.OnWrite":  TestAHookOnAScopeSeesOnlyItsRecords,
	"Collection.Watch":    TestWatchOnAScopeYieldsOnlyItsRecords,
	"Collection.Position": TestWatchOnAScopeYieldsOnlyItsRecords,
}

func (m *model) notFound(id int64) error {
	if m.visible(id).ID == 0 {
		return mapper.ErrNotFound
	}
	return nil
}

// changeTo returns a function for Modify, which checks what it is shown.
func (m *model) changeTo(r row) func(*note) error {
	return func(n *note) error {
		equal(m.t, rowOf(n), cmp.Or(m.visible(r.ID), row{ID: r.ID}))
		n.Tenant = r.Tenant
		n.N = r.N
		n.NextID = r.NextID
		return nil
	}
}

// inView runs fn in a View, if the store has room for several records in one.
func (m *model) inView(fn func(context.Context) error) error {
	if m.sharded {
		return fn(m.ctx)
	}
	return m.db.View(m.ctx, fn)
}

func TestEveryCallIsTestedOnAScope(t *testing.T) {
	names := functionsOnCollections(t)
	for prefix, receiver := range map[string]reflect.Type{
		"Collection.": reflect.TypeFor[*mapper.Collection[note, int64]](),
		"Query.":      reflect.TypeFor[*mapper.Query[note]](),
	} {
		for method := range receiver.Methods() {
			names = append(names, prefix+method.Name)
		}
	}
	for _, name := range names {
		if calls[name] == nil && testedApart[name] == nil {
			t.Errorf("nothing tests that %s keeps to a scope: add it to calls", name)
		}
	}
	equal(t, len(names), len(calls)+len(testedApart))
}

// functionsOnCollections lists the functions of package mapper that take a Collection or a Query.
func functionsOnCollections(t *testing.T) (names []string) {
	takesOne := regexp.MustCompile(`\b(Collection|Query)\[`)
	for _, path := range must(filepath.Glob("../../../mapper/*.go"))(t) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		for _, declaration := range must(parser.ParseFile(token.NewFileSet(), path, nil, 0))(t).Decls {
			f, isFunc := declaration.(*ast.FuncDecl)
			if !isFunc || !f.Name.IsExported() {
				continue
			}
			if slices.ContainsFunc(f.Type.Params.List, func(p *ast.Field) bool { return takesOne.MatchString(types.ExprString(p.Type)) }) {
				names = append(names, f.Name.Name)
			}
		}
	}
	return names
}
