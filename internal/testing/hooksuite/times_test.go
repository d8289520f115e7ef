package hooksuite_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

type note struct {
	ID      int64 `kv:"key,auto"`
	Text    string
	Created time.Time `kv:"created"`
	Updated time.Time `kv:"updated"`
}

var (
	longAgo = time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	asNotes = mapper.Tag("_", "entity=notes")
)

// coarseCodec is a plugin that stores times in whole milliseconds.
type coarseCodec struct{}

func (coarseCodec) Name() string                       { return "coarse" }
func (coarseCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func (coarseCodec) Marshal(v any) ([]byte, error) {
	n := *v.(*note)
	n.Created = n.Created.Truncate(time.Millisecond)
	n.Updated = n.Updated.Truncate(time.Millisecond)
	return json.Marshal(n)
}

func init() { codec.Register(coarseCodec{}) }

// isRecent demands a time that was taken since start, to the millisecond.
func isRecent(t *testing.T, got, start time.Time) {
	t.Helper()
	if got.Before(start.Truncate(time.Millisecond)) || got.After(time.Now()) {
		t.Fatalf("got %v, want a time since %v", got, start)
	}
}

func TestWritesSetTheTimesInEveryCodec(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		for _, name := range []string{"msgpack", "json", "coarse"} {
			notes := register[note](t, db, mapper.Tag("_", "entity=notes_"+name+",codec="+name))
			start := time.Now()
			first := &note{Created: longAgo, Updated: longAgo}
			ok(t, notes.Put(ctx, first))
			isRecent(t, first.Created, start)
			equal(t, first.Updated, first.Created)
			equal(t, must(notes.Get(ctx, first.ID))(t), first)

			start = time.Now()
			second := &note{ID: first.ID, Created: longAgo}
			ok(t, notes.Put(ctx, second))
			equal(t, second.Created, first.Created)
			isRecent(t, second.Updated, start)
			equal(t, must(notes.Get(ctx, first.ID))(t), second)
		}
	})
}

func TestAnUndoneWriteRestoresTheTimes(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		notes := register[note](t, db, asNotes)
		start := time.Now()
		notes.OnWrite(func(_ context.Context, _, next *note) error {
			isRecent(t, next.Created, start)
			return errRefused
		})
		v := &note{Updated: longAgo}
		fails(t, notes.Put(t.Context(), v), errRefused, "")
		equal(t, v, &note{Updated: longAgo})
	})
}

func TestImportKeepsTheTimesThatItIsGiven(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		notes := register[note](t, db, asNotes)
		start := time.Now()
		must(notes.Import(t.Context(), each(&note{ID: 1, Created: longAgo, Updated: longAgo}, &note{ID: 2})))(t)
		equal(t, must(notes.Get(t.Context(), 1))(t), &note{ID: 1, Created: longAgo, Updated: longAgo})
		isRecent(t, must(notes.Get(t.Context(), 2))(t).Created, start)
	})
}

func TestMigrationsAndCopiesKeepTheTimes(t *testing.T) {
	ctx := t.Context()
	type entry struct {
		_       struct{}  `kv:"entity=entries"`
		ID      int64     `kv:"key"`
		Created time.Time `kv:"created"`
		Updated time.Time `kv:"updated"`
	}
	from, to := mock.NewStore(), mock.NewStore()
	db := newDB(t, from)
	entries := register[entry](t, db)
	want := []*entry{{ID: 1, Created: longAgo, Updated: longAgo}, {ID: 2, Created: longAgo, Updated: longAgo}}
	must(entries.Import(ctx, each(want[0])))(t)
	ok(t, migrate.Run(ctx, db, []migrate.Step{{Name: "same", Run: func(ctx context.Context, m *migrate.Migration) error {
		return errors.Join(
			migrate.Transform(ctx, m, func(_, _ *entry) error { return nil }),
			m.Once(ctx, "seed", func(ctx context.Context) error {
				return entries.Put(ctx, &entry{ID: 2, Created: longAgo, Updated: longAgo})
			}))
	}}}))
	ok(t, migrate.Copy(ctx, from.Reopen(), to, migrate.CopyOptions{}))
	equal(t, must(register[entry](t, newDB(t, to.Reopen())).Where().List(ctx))(t), want)
}

func TestProgramsWithoutTheTagsKeepTheTimesUp(t *testing.T) {
	type bare struct {
		ID   int64 `kv:"key,auto"`
		Text string
	}
	type untagged struct {
		ID               int64 `kv:"key,auto"`
		Created, Updated time.Time
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		bares := register[bare](t, db, asNotes)
		ok(t, bares.Put(ctx, &bare{ID: 1}))
		notes := register[note](t, db, asNotes)
		start := time.Now()
		ok(t, bares.Put(ctx, &bare{ID: 1}, &bare{ID: 2}))
		older := must(notes.Get(ctx, 1))(t)
		equal(t, older.Created, time.Time{})
		isRecent(t, older.Updated, start)
		created := must(notes.Get(ctx, 2))(t).Created
		isRecent(t, created, start)

		start = time.Now()
		v := &untagged{ID: 2, Created: longAgo}
		ok(t, register[untagged](t, db, asNotes).Put(ctx, v))
		isRecent(t, v.Updated, start)
		equal(t, must(notes.Get(ctx, 2))(t), &note{ID: 2, Created: created, Updated: v.Updated})
		equal(t, v.Created, created)
	})
}

func TestATransactionHasOneTimeWhichIndexesFollow(t *testing.T) {
	type stamps struct {
		Created time.Time `kv:"created,index"`
		Updated time.Time `kv:"updated,index"`
	}
	type task struct {
		_      struct{} `kv:"entity=tasks"`
		ID     int64    `kv:"key"`
		TeamID int64    `kv:"ref=teams,ondelete=unlink"`
		Stamps *stamps
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		teams, tasks, notes := register[team](t, db), register[task](t, db), register[note](t, db, asNotes)
		ok(t, teams.Put(ctx, &team{ID: 1}))
		first := &task{ID: 1, TeamID: 1}
		ok(t, tasks.Put(ctx, first))
		n := &note{}
		ok(t, db.Update(ctx, func(ctx context.Context) error {
			return errors.Join(notes.Put(ctx, n), tasks.Put(ctx, &task{ID: 2}), teams.Delete(ctx, 1))
		}))
		equal(t, must(tasks.Where(mapper.Eq("Stamps.Updated", n.Updated)).List(ctx))(t), []*task{
			{ID: 1, Stamps: &stamps{Created: first.Stamps.Created, Updated: n.Updated}},
			{ID: 2, Stamps: &stamps{Created: n.Updated, Updated: n.Updated}},
		})
		equal(t, must(tasks.Where(mapper.Lt("Stamps.Created", n.Updated)).Count(ctx))(t), 1)
		equal(t, must(tasks.Where(mapper.Lt("Stamps.Updated", n.Updated)).Count(ctx))(t), 0)
	})
}

func TestCopiesOfARelatedRecordAllGetTheTimes(t *testing.T) {
	type parent struct {
		_       struct{}  `kv:"entity=parents"`
		ID      int64     `kv:"key"`
		Created time.Time `kv:"created"`
		Updated time.Time `kv:"updated"`
	}
	type child struct {
		_        struct{} `kv:"entity=children"`
		ID       int64    `kv:"key"`
		ParentID int64    `kv:"ref=parents"`
		Parent   *parent  `kv:"join=ParentID"`
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		a, b := &child{ID: 1, Parent: &parent{ID: 1}}, &child{ID: 2, Parent: &parent{ID: 1}}
		start := time.Now()
		ok(t, register[child](t, db).Saving("Parent").Put(t.Context(), a, b))
		isRecent(t, b.Parent.Created, start)
		equal(t, a.Parent, b.Parent)
	})
}
