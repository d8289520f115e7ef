package edit_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/mapper"
)

type member struct {
	_       struct{} `kv:"entity=members"`
	ID      int      `kv:"key,auto"`
	Email   string
	Note    string
	Version int `kv:"version"`
}

// checkedMember lacks a stored field.
type checkedMember struct {
	_       struct{} `kv:"entity=members"`
	ID      int      `kv:"key,auto"`
	Email   string
	Version int `kv:"version"`
}

func (m *checkedMember) Validate(context.Context) error {
	m.Email = strings.ToLower(m.Email)
	if !strings.Contains(m.Email, "@") {
		return errors.New("the address has no @")
	}
	return nil
}

func TestAnEditRunsTheProgramsValidate(t *testing.T) {
	p := &program{T: t}
	ctx := t.Context()
	db, err := mapper.Open(ctx, "mem:")
	p.want(err, nil)
	defer db.Close()
	members, err := mapper.Register[member, int](ctx, db)
	p.want(err, nil)
	_, err = mapper.Register[checkedMember, int](ctx, db)
	p.want(err, nil)
	all, err := untyped.Load(ctx, (*engine.DB)(db).Core())
	p.want(err, nil)
	put := func(record string) error {
		_, err := edit.Apply(ctx, all, edit.Request{Op: edit.Put, Entity: "members", Record: record})
		return err
	}
	set := func(fields ...string) error {
		_, err := edit.Apply(ctx, all, edit.Request{Op: edit.Set, Entity: "members", Keys: []string{"1"}, Fields: fields})
		return err
	}

	p.want(put(`{"Email":"ann@example.com","Note":"first"}`), nil)
	p.want(put(`{"Email":"bob"}`), mapper.ErrConstraint)
	p.want(set("Email=Ann@Example.org", "Note=second"), nil)
	p.want(set("Email=ann"), mapper.ErrConstraint)
	got, err := members.Where().List(ctx)
	p.want(err, nil)
	if len(got) != 1 || *got[0] != (member{ID: 1, Email: "ann@example.org", Note: "second", Version: 2}) {
		t.Fatalf("got %d members, and the first is %+v", len(got), got[0])
	}
}

func TestAPreviewCallsNoHook(t *testing.T) {
	p := start(t, "")
	ctx := t.Context()
	p.want(p.teams.Put(ctx, &team{ID: 1}), nil)
	p.want(p.users.Put(ctx, &user{ID: 1, Team: 1}, &user{ID: 2, Former: 1}), nil)
	calls := 0
	commits := 0
	count := func(ctx context.Context) {
		calls++
		mapper.AfterCommit(ctx, func() { commits++ })
	}
	p.teams.OnWrite(func(ctx context.Context, _, _ *team) error {
		count(ctx)
		return nil
	})
	p.users.OnWrite(func(ctx context.Context, _, _ *user) error {
		count(ctx)
		return nil
	})

	byKey := edit.Request{Op: edit.Delete, Entity: "teams", Keys: []string{"1"}, Preview: true}
	byCondition := edit.Request{Op: edit.DeleteWhere, Entity: "teams", Where: []string{"ID=1"}, Preview: true}
	for _, r := range []edit.Request{byKey, byCondition} {
		result, err := edit.Apply(ctx, p.all, r)
		p.want(err, nil)
		if calls != 0 || len(result.Cascades) != 1 {
			t.Fatalf("a preview of %s made %d calls, and gave %+v", r.Op, calls, result)
		}
	}
	byCondition.Preview = false
	byCondition.Cascade = true
	_, err := edit.Apply(ctx, p.all, byCondition)
	p.want(err, nil)
	if commits != 3 {
		t.Fatalf("AfterCommit ran %d times for 3 records", commits)
	}
}
