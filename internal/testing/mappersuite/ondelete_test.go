package mappersuite_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type qTeam struct {
	_    struct{} `kv:"entity=teams"`
	ID   int      `kv:"key"`
	Wins int
}

type qPlayer struct {
	_       struct{} `kv:"entity=players"`
	ID      int      `kv:"key"`
	Version int      `kv:"version"`
	Team    int      `kv:"ref=teams,ondelete=cascade"`
	Owes    *int     `kv:"ref=teams,ondelete=restrict"`
	Likes   []int    `kv:"ref=teams,ondelete=unlink"`
	First   *int     `kv:"ref=teams,ondelete=unlink"`
}

func qLeague(t *testing.T, db *mapper.DB, n int) (*mapper.Collection[qTeam, int], *mapper.Collection[qPlayer, int]) {
	t.Helper()
	teams := register[qTeam, int](t, db)
	qImport(t, teams, n, func(i int) *qTeam { return &qTeam{ID: i + 1} })
	return teams, register[qPlayer, int](t, db)
}

func TestAnEnforcedReferenceNeedsItsTarget(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		_, players := qLeague(t, db, 1)
		for field, p := range map[string]*qPlayer{"Team": {ID: 1, Team: 9}, "Owes": {ID: 1, Owes: new(9)}, "Likes": {ID: 1, Likes: []int{1, 9}}} {
			fails(t, players.Put(t.Context(), &qPlayer{ID: 2}, p), mapper.ErrInvalid, "players 1", field, "teams 9")
			qEqual(t, p.Version, 0)
		}
		ok(t, players.Put(t.Context(), &qPlayer{ID: 3, Owes: new(0), Likes: []int{0}}))
		qFinds(t, players.Where(), 3)
	})
}

func TestOndeleteIsEnforcedByAProgramThatLacksTheReferringType(t *testing.T) {
	qPrograms(t, func(t *testing.T, _ stores.Store, unaware, db *mapper.DB) {
		ctx := t.Context()
		teams := register[qTeam, int](t, unaware)
		_, players := qLeague(t, db, 3)
		ok(t, players.Put(ctx, &qPlayer{ID: 1, Team: 1, Owes: new(1)}, &qPlayer{ID: 2, Team: 2, Owes: new(3), Likes: []int{1, 2, 1, 3}, First: new(1)}))
		fails(t, teams.Delete(ctx, 1, 3), mapper.ErrReferenced, "teams 3", "Owes", "players 2")
		_, err := teams.Where(mapper.Eq("ID", 3)).Delete(ctx)
		fails(t, err, mapper.ErrReferenced)
		qFinds(t, players.Where(), 1, 2)

		ok(t, teams.Delete(ctx, 1)) // the cascade removes the record that would restrict it
		left, err := players.Where().List(ctx)
		ok(t, err)
		qEqual(t, qIDs(left), []int{2})
		if left[0].Version < 2 {
			t.Fatal("unlinking did not raise the version")
		}
		qEqual(t, left[0], &qPlayer{ID: 2, Version: left[0].Version, Team: 2, Owes: new(3), Likes: []int{2, 3}})
		qSound(t, unaware)
	})
}

func TestADeleteThatFailsAtAnyCallChangesNothing(t *testing.T) {
	store, db := qMock(t)
	teams, players := qLeague(t, db, 1)
	ok(t, players.Put(t.Context(), &qPlayer{ID: 1, Team: 1, Owes: new(1)}, &qPlayer{ID: 2, Likes: []int{1}}))
	for nth := 1; ; nth++ {
		fault := store.On().Nth(nth).Fail(nil)
		n, err := teams.Where(mapper.Eq("Wins", 0)).Delete(t.Context())
		fault.Remove()
		if fault.Struck() == 0 {
			ok(t, err)
			break
		}
		fails(t, err, mock.ErrInjected)
		qEqual(t, n, 0)
		qFinds(t, players.Where(mapper.Or(mapper.Eq("Team", 1), mapper.Contains("Likes", 1))), 1, 2)
	}
	qFinds(t, players.Where(), 2)
	qSound(t, db)
}

func TestReferencesAreHeldToATransactionsFinalState(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		teams, players := qLeague(t, db, 4)
		ok(t, players.Put(t.Context(), &qPlayer{ID: 1, Team: 1}, &qPlayer{ID: 2, Owes: new(2)}))
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			fails(t, db.Update(ctx, func(ctx context.Context) error {
				return errors.Join(teams.Delete(ctx, 4), players.Put(ctx, &qPlayer{ID: 9, Team: 99}), errQUndo)
			}), errQUndo)
			return errors.Join(
				teams.Delete(ctx, 1), teams.Put(ctx, &qTeam{ID: 1}), // it comes back
				teams.Delete(ctx, 2), players.Delete(ctx, 2), // the referrer goes after its target
				players.Put(ctx, &qPlayer{ID: 3, Team: 5}), teams.Put(ctx, &qTeam{ID: 5}), // the target comes after its referrer
				players.Put(ctx, &qPlayer{ID: 4, Team: 3}), teams.Delete(ctx, 3), // a new record is cascaded to
				players.Put(ctx, &qPlayer{ID: 5, Team: 4}),
			)
		}))
		qFinds(t, teams.Where(), 1, 4, 5)
		qFinds(t, players.Where(), 1, 3, 5)
		qSound(t, db)
	})
}

func TestAWriteAndADeleteOfItsTargetCannotCross(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		teams, players := qLeague(t, db, 3)
		crossed := func(inside, meanwhile func(context.Context) error) (runs int, err error) {
			err = db.Update(t.Context(), func(ctx context.Context) error {
				err := inside(ctx)
				runs++
				if runs == 1 {
					ok(t, meanwhile(t.Context()))
				}
				return err
			})
			return runs, err
		}
		refer := func(team int) func(context.Context) error {
			return func(ctx context.Context) error { return players.Put(ctx, &qPlayer{ID: team, Owes: &team}) }
		}
		_, err := crossed(refer(1), func(ctx context.Context) error { return teams.Delete(ctx, 1) })
		fails(t, err, mapper.ErrInvalid, "teams 1")
		_, err = crossed(func(ctx context.Context) error { return teams.Delete(ctx, 2) }, refer(2))
		fails(t, err, mapper.ErrReferenced)
		runs, err := crossed(refer(3), func(ctx context.Context) error { return teams.Put(ctx, &qTeam{ID: 3, Wins: 1}) })
		ok(t, err)
		qEqual(t, runs, 1) // a change to the target is no conflict
	})
}

func TestNoReferenceDanglesUnderConcurrentWriters(t *testing.T) {
	qPrograms(t, func(t *testing.T, _ stores.Store, a, b *mapper.DB) {
		const rounds = 12
		teams, _ := qLeague(t, a, 0)
		_, players := qLeague(t, b, 0)
		for team := 1; team <= rounds; team++ {
			ok(t, teams.Put(t.Context(), &qTeam{ID: team}))
			qTogether(t, 6, func(worker int) error {
				if worker == team%6 {
					return txUnless(teams.Delete(t.Context(), team), mapper.ErrReferenced)
				}
				p := []qPlayer{{Team: team}, {Likes: []int{team}}, {First: &team}, {Owes: &team}}[worker%(3+team%2)]
				p.ID = 10*team + worker
				return txUnless(players.Put(t.Context(), &p), mapper.ErrInvalid)
			})
		}
		qSound(t, a)
	})
}

func TestOndeleteReachesRenamedAndNestedFieldsWithStructKeys(t *testing.T) {
	type seat struct {
		_   struct{} `kv:"entity=seats"`
		Key qPair    `kv:"key"`
	}
	type leg struct {
		Seat *qPair `kv:"ref=seats,ondelete=unlink,name=s"`
		Note string
	}
	type Holder struct {
		Seat qPair `kv:"ref=seats,ondelete=cascade,name=held"`
	}
	type ticket struct {
		_  struct{} `kv:"entity=tickets,codec=json"`
		ID int      `kv:"key"`
		Holder
		Legs []leg `kv:"name=legs"`
	}
	qPrograms(t, func(t *testing.T, _ stores.Store, unaware, db *mapper.DB) {
		seats := register[seat, qPair](t, unaware)
		tickets := register[ticket, int](t, db)
		a := qPair{"a", 0}
		b := qPair{"a\x00", 1}
		ok(t, seats.Put(t.Context(), &seat{Key: a}, &seat{Key: b}))
		ok(t, tickets.Put(t.Context(), &ticket{ID: 1, Holder: Holder{a}}, &ticket{ID: 2, Holder: Holder{b}, Legs: []leg{{&a, "out"}, {&b, "back"}}}))
		ok(t, seats.Delete(t.Context(), a))
		left, err := tickets.Where().List(t.Context())
		ok(t, err)
		qEqual(t, left, []*ticket{{ID: 2, Holder: Holder{b}, Legs: []leg{{nil, "out"}, {&b, "back"}}}})
		qSound(t, db)
	})
}

type qNode struct {
	_       struct{} `kv:"entity=nodes"`
	ID      int      `kv:"key"`
	Parent  int      `kv:"ref=nodes,ondelete=cascade"`
	Friends []int    `kv:"ref=nodes,ondelete=unlink"`
}

func TestACascadeEndsOnACycle(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		nodes := register[qNode, int](t, db)
		ok(t, nodes.Put(t.Context(), &qNode{ID: 1, Parent: 3, Friends: []int{2}}, &qNode{ID: 2, Parent: 1}, &qNode{ID: 3, Parent: 2},
			&qNode{ID: 4, Parent: 4, Friends: []int{1, 4, 2, 3}}))
		ok(t, nodes.Delete(t.Context(), 2))
		left, err := nodes.Where().List(t.Context())
		ok(t, err)
		qEqual(t, left, []*qNode{{ID: 4, Parent: 4, Friends: []int{4}}})
		ok(t, nodes.Delete(t.Context(), 4))
		qFinds(t, nodes.Where())
		qSound(t, db)
	})
}

func TestALongCascadeIsAllOrNothing(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		n := 200
		if place.Kind == "mock" {
			n = 5000
		}
		db := newDB(t, store)
		nodes := register[qNode, int](t, db)
		qImport(t, nodes, n, func(i int) *qNode { return &qNode{ID: i + 1, Parent: i} })
		if err, limit := nodes.Delete(t.Context(), 2), store.Capabilities().MaxBatchOps; limit > 0 && limit < n {
			fails(t, err, mapper.ErrTooLarge)
			qCounts(t, nodes.Where(), n)
		} else {
			ok(t, err)
			qFinds(t, nodes.Where(), 1)
		}
		qSound(t, db)
	})
}
