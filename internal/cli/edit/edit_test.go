package edit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	_ "github.com/kvmap/kvmap/stores/sqlite"
)

type team struct {
	_      struct{} `kv:"entity=teams"`
	ID     int      `kv:"key,auto"`
	Name   string
	Parent int `kv:"ref=teams,ondelete=cascade"`
}

type user struct {
	_      struct{} `kv:"entity=users"`
	ID     int      `kv:"key"`
	Team   int      `kv:"ref=teams,ondelete=cascade"`
	Former int      `kv:"ref=teams,ondelete=unlink"`
}

type prize struct {
	_    struct{} `kv:"entity=prizes"`
	ID   int      `kv:"key"`
	Team int      `kv:"ref=teams,ondelete=restrict"`
}

// program is a running program, whose DB the changes go through.
type program struct {
	*testing.T
	teams  *mapper.Collection[team, int]
	users  *mapper.Collection[user, int]
	prizes *mapper.Collection[prize, int]
	all    untyped.Catalog
}

func start(t *testing.T, scheme string, opts ...mapper.Option) *program {
	p := &program{T: t}
	ctx := t.Context()
	db, err := mapper.Open(ctx, scheme+filepath.Join(t.TempDir(), "app.db"), opts...)
	p.want(err, nil)
	t.Cleanup(func() { p.want(db.Close(), nil) })
	p.teams, err = mapper.Register[team, int](ctx, db)
	p.want(err, nil)
	p.users, err = mapper.Register[user, int](ctx, db)
	p.want(err, nil)
	p.prizes, err = mapper.Register[prize, int](ctx, db)
	p.want(err, nil)
	p.all, err = untyped.Load(ctx, (*engine.DB)(db).Core())
	p.want(err, nil)
	return p
}

func (p *program) want(err, kind error) {
	p.Helper()
	if !errors.Is(err, kind) {
		p.Fatalf("got %v, want %v", err, kind)
	}
}

// apply sends a request and its result through JSON.
func (p *program) apply(r edit.Request, kind error) edit.Result {
	p.Helper()
	result, err := edit.Apply(p.Context(), p.all, throughJSON(p, r))
	p.want(err, kind)
	return throughJSON(p, result)
}

func throughJSON[T any](p *program, value T) (received T) {
	text, err := json.Marshal(value)
	p.want(err, nil)
	p.want(json.Unmarshal(text, &received), nil)
	return received
}

func (p *program) revision(id int64) string {
	teams, err := p.all.Find("teams")
	p.want(err, nil)
	found, err := teams.Get(p.Context(), [][]byte{tuple.AppendInt(nil, id)})
	p.want(err, nil)
	return edit.Revision(found[0].Value)
}

func (p *program) wantTeams(n int) {
	p.Helper()
	got, err := p.teams.Where().Count(p.Context())
	p.want(err, nil)
	if got != n {
		p.Fatalf("there are %d teams, want %d", got, n)
	}
}

func TestTheHooksAndTheCacheOfAProgramSeeEachChange(t *testing.T) {
	p := start(t, "sqlite:", mapper.Cache(1<<20, time.Hour))
	var committed []string
	p.teams.OnWrite(func(ctx context.Context, old, next *team) error {
		mapper.AfterCommit(ctx, func() { committed = append(committed, fmt.Sprint(old != nil, next != nil)) })
		return nil
	})
	wantName := func(name string) {
		t.Helper()
		got, err := p.teams.Get(t.Context(), 1)
		p.want(err, nil)
		if got.Name != name {
			t.Fatalf("the program reads %q, want %q", got.Name, name)
		}
	}
	p.apply(edit.Request{Op: edit.Put, Entity: "teams", Record: `{"Name": "red"}`}, nil)
	wantName("red")
	p.apply(edit.Request{Op: edit.Set, Entity: "teams", Keys: []string{"1"}, Fields: []string{"Name=blue"}}, nil)
	wantName("blue")
	p.apply(edit.Request{Op: edit.DeleteWhere, Entity: "teams", Where: []string{"Name=blue"}, Preview: true}, nil)
	wantName("blue")
	p.apply(edit.Request{Op: edit.DeleteWhere, Entity: "teams", Where: []string{"Name=blue"}}, nil)
	_, err := p.teams.Get(t.Context(), 1)
	p.want(err, mapper.ErrNotFound)
	if want := []string{"false true", "true true", "true false"}; !slices.Equal(committed, want) {
		t.Errorf("the hook saw %q, want %q", committed, want)
	}
}

func TestARevisionGuardsARecordWithoutAVersion(t *testing.T) {
	for _, r := range []edit.Request{
		{Op: edit.Set, Keys: []string{"1"}, Fields: []string{"Name=mine"}},
		{Op: edit.Put, Record: `{"ID": 1, "Name": "mine"}`},
		{Op: edit.Delete, Keys: []string{"1"}},
	} {
		t.Run(string(r.Op), func(t *testing.T) {
			p := start(t, "")
			r.Entity = "teams"
			p.want(p.teams.Put(t.Context(), &team{ID: 1, Name: "first"}), nil)
			r.IfRevision = p.revision(1)
			p.want(p.teams.Put(t.Context(), &team{ID: 1, Name: "theirs"}), nil)
			p.apply(r, edit.ErrChanged)
			r.IfRevision = p.revision(1)
			p.apply(r, nil)
			p.want(p.teams.Delete(t.Context(), 1), nil)
			p.apply(r, mapper.ErrNotFound)
		})
	}
}

func TestAPreviewCountsWhatTheDeletionThenDoes(t *testing.T) {
	const n = 2500 // several batches
	p := start(t, "")
	var teams []*team
	for id := 1; id <= n; id++ {
		teams = append(teams, &team{ID: id, Name: "old"})
	}
	teams[n-1].Parent = 1 // the cascade of the first batch takes a record of the last
	teams = append(teams, &team{ID: n + 1, Name: "new", Parent: 2}, &team{ID: n + 2, Name: "new"})
	p.want(p.teams.Put(t.Context(), teams...), nil)
	// One user is unlinked by the first batch, and deleted by the last.
	p.want(p.users.Put(t.Context(), &user{ID: 1, Former: 1, Team: n - 1}, &user{ID: 2, Former: 5}, &user{ID: 3, Team: n + 2}), nil)
	p.want(p.prizes.Put(t.Context(), &prize{ID: 1, Team: n - 2}), nil)

	r := edit.Request{Op: edit.DeleteWhere, Entity: "teams", Where: []string{"Name=old"}, Cascade: true}
	p.apply(r, mapper.ErrReferenced)
	p.want(p.prizes.Delete(t.Context(), 1), nil)
	r.Cascade = false
	p.apply(r, untyped.ErrWouldCascade)
	r.Preview = true
	preview := p.apply(r, nil)
	p.wantTeams(n + 2)

	r.Preview = false
	r.Cascade = true
	done := p.apply(r, nil)
	p.wantTeams(1)
	want := untyped.Deletion{Deleted: n, Cascades: []untyped.Cascade{{Entity: "teams", Deleted: 1}, {Entity: "users", Deleted: 1, Unlinked: 1}}}
	if !reflect.DeepEqual(preview.Deletion, want) || !reflect.DeepEqual(done.Deletion, want) {
		t.Errorf("the preview has %+v, and the deletion %+v, want %+v", preview, done, want)
	}
}

func TestADeletionSparesARecordThatHasStoppedMatching(t *testing.T) {
	const n = 1500
	p := start(t, "")
	var prizes []*prize
	for id := 1; id <= n; id++ {
		prizes = append(prizes, &prize{ID: id})
	}
	p.want(p.teams.Put(t.Context(), &team{ID: 1, Name: "red"}), nil)
	p.want(p.prizes.Put(t.Context(), prizes...), nil)
	p.prizes.OnWrite(func(ctx context.Context, old, _ *prize) error {
		if old.ID != 1 {
			return nil
		}
		return p.prizes.Put(ctx, &prize{ID: n, Team: 1})
	})
	done := p.apply(edit.Request{Op: edit.DeleteWhere, Entity: "prizes", Where: []string{"has no Team"}}, nil)
	_, err := p.prizes.Get(t.Context(), n)
	p.want(err, nil)
	if done.Deleted != n-1 {
		t.Errorf("deleted %d records, want %d", done.Deleted, n-1)
	}
}

func TestADeletionByConditionOnAnUnorderedStore(t *testing.T) {
	type note struct {
		_  struct{} `kv:"entity=notes"`
		ID int      `kv:"key"`
	}
	p := &program{T: t}
	db, err := mapper.New(t.Context(), mock.NewShardedStore())
	p.want(err, nil)
	notes, err := mapper.Register[note, int](t.Context(), db)
	p.want(err, nil)
	p.want(notes.Put(t.Context(), &note{ID: 1}, &note{ID: 2}, &note{ID: 3}), nil)
	p.all, err = untyped.Load(t.Context(), (*engine.DB)(db).Core())
	p.want(err, nil)
	done := p.apply(edit.Request{Op: edit.DeleteWhere, Entity: "notes", Where: []string{"ID>1"}}, nil)
	left, err := notes.Where().List(t.Context())
	if err != nil || done.Deleted != 2 || len(left) != 1 || left[0].ID != 1 {
		t.Errorf("deleted %d records, and left %v, %v", done.Deleted, left, err)
	}
}

func TestARequestWithAPartThatWouldBeIgnoredIsRefused(t *testing.T) {
	p := start(t, "")
	p.want(p.teams.Put(t.Context(), &team{ID: 1}), nil)
	for _, r := range []edit.Request{
		{Op: "drop"},
		{Op: edit.DeleteWhere},
		{Op: edit.DeleteWhere, Where: []string{"ID>0"}, Keys: []string{"2"}},
		{Op: edit.DeleteWhere, Where: []string{"ID>0"}, IfRevision: "x"},
		{Op: edit.Delete, Keys: []string{"1"}, Where: []string{"Name=red"}},
		{Op: edit.Put, Record: `{}`, Preview: true},
		{Op: edit.Set, Fields: []string{"Name=red"}},
		{Op: edit.Put, Record: `{}`, Zone: "Atlantis"},
	} {
		r.Entity = "teams"
		p.apply(r, mapper.ErrInvalid)
	}
	p.wantTeams(1)
}
