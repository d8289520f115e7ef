package mappersuite_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type fixtureSide struct {
	Team *int `kv:"ref=teams,required"`
}

type fixtureRound struct {
	_      struct{} `kv:"entity=rounds"`
	ID     int      `kv:"key"`
	Host   int      `kv:"ref=teams,required"`
	Guests []int    `kv:"ref=teams,required"`
	Winner *fixtureSide
	Sides  []fixtureSide
}

// looseRound is fixtureRound as an older program has it.
type looseRound struct {
	_    struct{} `kv:"entity=rounds"`
	ID   int      `kv:"key"`
	Host int      `kv:"ref=teams"`
}

func TestARequiredReferenceCannotBeZero(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		rounds := register[fixtureRound, int](t, db)
		for _, c := range []struct {
			field string
			round fixtureRound
		}{
			{"Host", fixtureRound{Guests: []int{1}}},
			{"Guests", fixtureRound{Host: 1}},
			{"Guests", fixtureRound{Host: 1, Guests: []int{}}},
			{"Guests", fixtureRound{Host: 1, Guests: []int{1, 0}}},
			{"Winner.Team", fixtureRound{Host: 1, Guests: []int{1}, Winner: &fixtureSide{}}},
			{"Sides.Team", fixtureRound{Host: 1, Guests: []int{1}, Sides: []fixtureSide{{new(0)}, {new(1)}}}},
		} {
			c.round.ID = 1
			err := rounds.Put(ctx, &c.round)
			fails(t, err, mapper.ErrConstraint, "required")
			fails(t, err, mapper.ErrInvalid)
			wantPlace(t, err, "rounds", 1, c.field)
		}
		ok(t, rounds.Put(ctx, &fixtureRound{ID: 1, Host: 1, Guests: []int{2}}))

		older := register[looseRound, int](t, db)
		fails(t, older.Put(ctx, &looseRound{ID: 1}), mapper.ErrConstraint, "Host")
		fails(t, older.Put(ctx, &looseRound{ID: 2, Host: 1}), mapper.ErrConstraint, "Guests")
		ok(t, older.Put(ctx, &looseRound{ID: 1, Host: 3}))
		wantEqual(t, fetch(t, rounds, 1), &fixtureRound{ID: 1, Host: 3, Guests: []int{2}})
	})
}

type strictRound struct {
	_    struct{} `kv:"entity=rounds,codec=json"`
	ID   int      `kv:"key"`
	Host int      `kv:"ref=teams,required"`
}

func redeclaring[T any](name string) migrate.Step {
	return migrate.Step{Name: name, Run: func(ctx context.Context, m *migrate.Migration) error { return migrate.Redeclare[T](ctx, m) }}
}

func TestRequiredIsAddedOnlyIfTheRecordsKeepItAndDroppedByAMigration(t *testing.T) {
	eachStore(t, func(t *testing.T, store stores.Store) {
		ctx := t.Context()
		db := newDB(t, store)
		loose := register[looseRound, int](t, db)
		ok(t, loose.Put(ctx, &looseRound{ID: 1, Host: 1}, &looseRound{ID: 2}))
		fails(t, registerError[strictRound, int](t, db), mapper.ErrConstraint, "rounds 2", "Host", "before you add the tag")
		ok(t, loose.Put(ctx, &looseRound{ID: 3}))

		ok(t, loose.Delete(ctx, 2, 3))
		register[strictRound, int](t, db)
		fails(t, loose.Put(ctx, &looseRound{ID: 3}), mapper.ErrConstraint)
		can := store.Capabilities()
		if !can.Atomic || !can.Ordered {
			return // a sharded store cannot be migrated in place
		}
		if testing.Short() && !can.Owned {
			return // a migration would wait for the leases of other processes
		}
		steps := []migrate.Step{redeclaring[looseRound]("optional"), redeclaring[strictRound]("strict")}
		ok(t, migrate.Run(ctx, db, steps[:1]))
		ok(t, register[looseRound, int](t, db).Put(ctx, &looseRound{ID: 3}))
		fails(t, registerError[strictRound, int](t, db), mapper.ErrSchema, `dropped its tag "required"`)
		fails(t, migrate.Run(ctx, db, steps), mapper.ErrConstraint, "Host")
	})
}

func TestAnInterruptedCheckOfRequiredIsTakenUpAgain(t *testing.T) {
	ctx := t.Context()
	db, store := mockedDB(t)
	loose := register[looseRound, int](t, db)
	ok(t, loose.Put(ctx, &looseRound{ID: 1}))
	outage := errors.New("outage")
	store.On(mock.Scan).In("rounds").Fail(outage)
	fails(t, registerError[strictRound, int](t, db), outage)

	fails(t, loose.Put(ctx, &looseRound{ID: 2}), mapper.ErrConstraint)
	problems, err := db.Verify(ctx)
	ok(t, err)
	wantEqual(t, len(problems), 1)
	wantEqual(t, problems[0].Kind, mapper.BrokenRef)

	fails(t, registerError[strictRound, int](t, db), mapper.ErrConstraint, "rounds 1")
	wantSound(t, db)
}

type league struct {
	_     struct{} `kv:"entity=leagues"`
	ID    int      `kv:"key"`
	Teams []int    `kv:"ref=teams,required,ondelete=unlink"`
}

func (l *league) Validate() error {
	if l.ID < 0 {
		return errors.New("negative")
	}
	return nil
}

func TestUnlinkingCannotEmptyARequiredReference(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		teams, _ := qLeague(t, db, 2)
		leagues := register[league, int](t, db)
		fails(t, leagues.Put(ctx, &league{ID: 1, Teams: []int{9}}), mapper.ErrConstraint, "teams 9")
		fails(t, leagues.Put(ctx, &league{ID: -1, Teams: []int{1}}), mapper.ErrConstraint, "negative")
		ok(t, leagues.Put(ctx, &league{ID: 1, Teams: []int{1, 2}}))
		ok(t, teams.Delete(ctx, 1))
		fails(t, teams.Delete(ctx, 2), mapper.ErrConstraint, "leagues 1", "Teams")
		wantEqual(t, fetch(t, leagues, 1).Teams, []int{2})
		wantCount(t, teams, 1)

		type single struct {
			_    struct{} `kv:"entity=singles"`
			ID   int      `kv:"key"`
			Team int
		}
		both := mapper.Tag("Team", "ref=teams,required,ondelete=unlink")
		fails(t, registerError[single, int](t, db, both), mapper.ErrInvalid, "Team", "contradict")
		fails(t, registerError[single, int](t, db, mapper.Tag("Team", "required")), mapper.ErrInvalid, "Team", "needs tag ref")
	})
}
