package fuzz

import (
	"encoding/base64"
	"errors"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/mapper"
)

// FuzzCursor also seals its input, as anyone can, and requires that no cursor widens a query.
func FuzzCursor(f *testing.F) {
	s := newShop(f, 20)
	entity := must(catalog.Load(f.Context(), s.store, "users"))[0]
	table := query.NewTable(entity, entity.Type, must(doc.Resolve(entity.Type, entity.Key, false)), nil, true)
	type paged struct {
		cond  mapper.Cond
		same  query.Cond
		order []string
	}
	queries := []paged{
		{mapper.Gt("ID", 5), query.Cond{Op: query.Gt, Field: "ID", Value: 5}, nil},
		{mapper.Eq("City", "Lima"), query.Cond{Op: query.Eq, Field: "City", Value: "Lima"}, []string{"-Age"}},
		{mapper.Ge("City", "C"), query.Cond{Op: query.Ge, Field: "City", Value: "C"}, []string{"City", "Age"}},
		{mapper.Lt("Email", "5"), query.Cond{Op: query.Lt, Field: "Email", Value: "5"}, []string{"-Email"}},
		{mapper.Contains("Tags", "a"), query.Cond{Op: query.Contains, Field: "Tags", Value: "a"}, nil},
		{mapper.Ne("Age", 1), query.Cond{Op: query.Ne, Field: "Age", Value: 1}, []string{"Score", "-Born"}},
	}
	for i, p := range queries {
		q := s.users.Where(p.cond).OrderBy(p.order...)
		plan := must(table.Plan(query.Spec{Conds: []query.Cond{p.same}, Order: p.order}))
		_, next, err := q.Page(f.Context(), "", 2)
		if err := errors.Join(err, plan.StartAfter(next)); err != nil {
			f.Fatalf("query %d is not sealed as the mapper seals it: %v", i, err)
		}
		f.Add(uint8(i), []byte(next))
		f.Add(uint8(i), must(base64.RawURLEncoding.DecodeString(next))[len(must(base64.RawURLEncoding.DecodeString(plan.PageCursor(nil)))):])
	}
	f.Fuzz(func(t *testing.T, which uint8, input []byte) {
		s.store.ResetCalls()
		p := queries[int(which)%len(queries)]
		q := s.users.Where(p.cond).OrderBy(p.order...)
		plan := must(table.Plan(query.Spec{Conds: []query.Cond{p.same}, Order: p.order}))
		all := ids(must(q.List(t.Context())))
		for _, cursor := range []string{string(input), plan.PageCursor(input)} {
			page, _, err := q.Page(t.Context(), cursor, len(all))
			if err != nil && !errors.Is(err, mapper.ErrInvalid) {
				t.Fatal(err)
			}
			if !slices.Equal(ids(page), all[len(all)-len(page):]) {
				t.Fatalf("%v is not how %v ends", ids(page), all)
			}
		}
	})
}

func ids(users []*user) (all []int64) {
	for _, u := range users {
		all = append(all, u.ID)
	}
	return all
}
