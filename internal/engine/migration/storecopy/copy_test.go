package storecopy_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type team struct {
	_    struct{} `kv:"entity=teams"`
	ID   int64    `kv:"key,auto"`
	Name string
}

type user struct {
	_    struct{} `kv:"entity=users"`
	Name string   `kv:"key"`
	Team int64    `kv:"ref=teams,ondelete=restrict"`
}

func want(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
}

func open(t *testing.T, store stores.Store) *mapper.DB {
	t.Helper()
	db, err := mapper.New(t.Context(), store)
	want(t, err, nil)
	return db
}

func teamsOf(t *testing.T, store stores.Store) *mapper.Collection[team, int64] {
	t.Helper()
	teams, err := mapper.Register[team, int64](t.Context(), open(t, store))
	want(t, err, nil)
	return teams
}

// seeded returns a store with a team of each name, and a user in the first.
func seeded(t *testing.T, names ...string) *mock.Store {
	t.Helper()
	store := mock.NewStore()
	teams := teamsOf(t, store)
	for _, name := range names {
		want(t, teams.Put(t.Context(), &team{Name: name}), nil)
	}
	users, err := mapper.Register[user, string](t.Context(), open(t, store))
	want(t, err, nil)
	want(t, users.Put(t.Context(), &user{Name: "ann", Team: 1}), nil)
	return store
}

func between(from, to stores.Store) storecopy.Copy {
	return storecopy.Copy{From: core.New(from), To: core.New(to), Report: func(string, string, int, int) {}}
}

// wantTeams also verifies the store.
func wantTeams(t *testing.T, store stores.Store, names ...string) {
	t.Helper()
	teams, err := teamsOf(t, store).Where().List(t.Context())
	want(t, err, nil)
	var got []string
	for _, team := range teams {
		got = append(got, team.Name)
	}
	slices.Sort(got)
	if !slices.Equal(got, names) {
		t.Fatalf("got the teams %q, want %q", got, names)
	}
	problems, err := open(t, store).Verify(t.Context())
	if err != nil || len(problems) > 0 {
		t.Fatalf("Verify returned %v, %v", problems, err)
	}
}

func TestCopyKeepsRecordsIndexesAndCounters(t *testing.T) {
	from := seeded(t, "a", "b")
	to := mock.NewStore()
	want(t, teamsOf(t, from).Delete(t.Context(), 2), nil)
	want(t, between(from, to).Run(t.Context(), nil), nil)
	wantTeams(t, to, "a")

	teams := teamsOf(t, to)
	want(t, teams.Delete(t.Context(), 1), mapper.ErrReferenced)
	added := &team{Name: "c"}
	want(t, teams.Put(t.Context(), added), nil)
	if added.ID <= 2 {
		t.Fatalf("the key %d was given out again", added.ID)
	}
}

func TestRecordsAreReplacedOnlyWithOverwrite(t *testing.T) {
	to := seeded(t, "x", "y")
	c := between(seeded(t, "a"), to)
	want(t, c.Run(t.Context(), nil), mapper.ErrExists)
	wantTeams(t, to, "x", "y")
	c.Overwrite = true
	want(t, c.Run(t.Context(), nil), nil)
	wantTeams(t, to, "a")
}

func TestImpossibleCopiesChangeNothing(t *testing.T) {
	from := seeded(t, "a")
	want(t, between(from, mock.NewStore()).Run(t.Context(), []string{"taems"}), mapper.ErrInvalid)
	want(t, between(from, mock.NewStore()).Run(t.Context(), []string{"users"}), mapper.ErrInvalid)
	want(t, between(from, mock.NewShardedStore()).Run(t.Context(), nil), mapper.ErrUnsupported)
	ontoItself := between(from, from)
	ontoItself.Overwrite = true
	want(t, ontoItself.Run(t.Context(), nil), mapper.ErrInvalid)
	wantTeams(t, from, "a")
}

func TestInterruptedCopyIsFinishedByAnother(t *testing.T) {
	from := seeded(t, "a", "b")
	for n := 1; ; n++ {
		to := mock.NewStore()
		fault := to.On(mock.Commit).WithBookkeeping().Nth(n).Fail(nil)
		c := between(from, to)
		err := c.Run(t.Context(), nil)
		if fault.Struck() == 0 {
			want(t, err, nil)
			return
		}
		want(t, err, mock.ErrInjected)
		c.Overwrite = true // the failure may have come after the first entity was opened
		want(t, c.Run(t.Context(), nil), nil)
		wantTeams(t, to, "a", "b")
	}
}

func TestCopyReadsOneSnapshot(t *testing.T) {
	from := seeded(t, "a", "b")
	to := mock.NewStore()
	c := between(from, to)
	c.Report = func(string, string, int, int) { want(t, teamsOf(t, from).Put(t.Context(), &team{Name: "later"}), nil) }
	want(t, c.Run(t.Context(), nil), nil)
	wantTeams(t, to, "a", "b")
}

// withoutSnapshots hides a store's optional methods.
type withoutSnapshots struct{ stores.Store }

func TestWriteToASourceWithoutSnapshotsFailsTheCopyAndKeepsItClosed(t *testing.T) {
	changes := map[string]func(*mapper.Collection[team, int64]) error{
		"update": func(teams *mapper.Collection[team, int64]) error {
			return teams.Put(t.Context(), &team{ID: 2, Name: "z"})
		},
		"insert": func(teams *mapper.Collection[team, int64]) error { return teams.Put(t.Context(), &team{ID: 9}) },
		"delete": func(teams *mapper.Collection[team, int64]) error { return teams.Delete(t.Context(), 2) },
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			from := seeded(t, "a", "b")
			to := mock.NewStore()
			c := between(withoutSnapshots{from}, to)
			c.Report = func(phase, entity string, _, _ int) {
				if phase == "copying" && entity == "users" { // the teams are copied by now
					want(t, change(teamsOf(t, from)), nil)
				}
			}
			want(t, c.Run(t.Context(), nil), mapper.ErrConflict)
			_, err := teamsOf(t, to).Get(t.Context(), 1)
			want(t, err, mapper.ErrSchema)
		})
	}
}

func TestMirrorCopiesEverySpace(t *testing.T) {
	from := seeded(t, "a")
	to := mock.NewStore()
	want(t, storecopy.Mirror(t.Context(), core.New(from), core.New(to)), nil)
	source, err := from.Spaces(t.Context())
	want(t, err, nil)
	mirrored, err := to.Spaces(t.Context())
	want(t, err, nil)
	if !slices.Equal(slices.Sorted(slices.Values(source)), slices.Sorted(slices.Values(mirrored))) {
		t.Fatalf("got the spaces %q, want %q", mirrored, source)
	}
	wantTeams(t, to, "a")
}
