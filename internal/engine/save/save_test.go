package save_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/testing/enginetest"
	"github.com/kvmap/kvmap/mock"
)

type team struct {
	_       struct{} `kv:"entity=teams"`
	ID      int64    `kv:"key,auto"`
	Name    string
	Version int `kv:"version"`
}

type player struct {
	_      struct{} `kv:"entity=players"`
	ID     int64    `kv:"key,auto"`
	TeamID int64    `kv:"ref=teams"`
	Team   *team    `kv:"join=TeamID"`
	Age    int
}

var errUnborn = errors.New("the age is negative")

func (p *player) Validate() error {
	if p.Age < 0 {
		return errUnborn
	}
	return nil
}

type fixture struct {
	*testing.T
	store   *mock.Store
	players *engine.Collection
}

func newFixture(t *testing.T, store *mock.Store) fixture {
	return fixture{T: t, store: store, players: enginetest.Register[player](t, engine.New(store))}
}

// eachStore runs a test where a write is one transaction, and where it is one for each record.
func eachStore(t *testing.T, test func(*testing.T, fixture)) {
	t.Run("atomic", func(t *testing.T) { test(t, newFixture(t, mock.NewStore())) })
	t.Run("sharded", func(t *testing.T) { test(t, newFixture(t, mock.NewShardedStore())) })
}

// save puts players with their teams.
func (f fixture) save(players ...*player) error {
	return f.players.Put(f.Context(), mem.Untyped(players), enginetest.Must(f.players.Extend(nil, []string{"Team"})), false)
}

func (f fixture) insert(players ...*player) error {
	return f.players.Put(f.Context(), mem.Untyped(players), enginetest.Must(f.players.Extend(nil, []string{"Team"})), true)
}

// get returns a player with its team.
func (f fixture) get(id int64) *player {
	return mem.As[player](enginetest.Must(f.players.Get(f.Context(), mem.Of(&id), enginetest.Must(f.players.Extend(nil, []string{"Team"})))))
}

func TestAGeneratedKeyReachesTheRefFieldsThatNeedIt(t *testing.T) {
	eachStore(t, func(t *testing.T, f fixture) {
		shared := &team{Name: "red"}
		enginetest.Want(t, f.save(&player{Team: shared}, &player{Team: shared}), nil)
		enginetest.Equal(t, shared, &team{ID: 1, Name: "red", Version: 1})
		enginetest.Equal(t, f.get(2), &player{ID: 2, TeamID: 1, Team: shared})
	})
}

func TestAFailedValidateWritesNothingAndRestoresEveryStruct(t *testing.T) {
	eachStore(t, func(t *testing.T, f fixture) {
		valid := &player{Team: &team{}}
		calls := enginetest.CallsOf(f.store, func() { enginetest.Want(t, f.save(valid, &player{Age: -1}), errUnborn) })
		enginetest.Equal(t, calls.Count(mock.Commit), 0)
		enginetest.Equal(t, valid, &player{Team: &team{}})
	})
}

func TestAnUnknownOutcomeKeepsKeysAndRestoresVersions(t *testing.T) {
	f := newFixture(t, mock.NewStore())
	f.store.On(mock.Commit).FailAfter(nil)
	p := &player{Team: &team{}}
	enginetest.Want(t, f.save(p), errs.ErrUnknownOutcome)
	enginetest.Equal(t, p, &player{ID: 1, TeamID: 1, Team: &team{ID: 1}})
}

func TestOfARefAndItsJoinTheOneThatChangedWins(t *testing.T) {
	eachStore(t, func(t *testing.T, f fixture) {
		enginetest.Want(t, f.save(&player{ID: 1, Team: &team{ID: 1}}, &player{ID: 2, Team: &team{ID: 2}}), nil)

		byRef := f.get(1)
		byRef.TeamID = 2
		enginetest.Want(t, f.save(byRef), nil)
		enginetest.Equal(t, byRef.Team, nil)
		enginetest.Equal(t, f.get(1).TeamID, 2)

		byJoin := f.get(1)
		byJoin.Team = &team{ID: 3}
		enginetest.Want(t, f.save(byJoin), nil)
		enginetest.Equal(t, f.get(1).TeamID, 3)

		byBoth := f.get(1)
		byBoth.TeamID = 1
		byBoth.Team = &team{ID: 4}
		enginetest.Want(t, f.save(byBoth), errs.ErrInvalid)
		enginetest.Equal(t, f.get(1).TeamID, 3)
	})
}

func TestAWriteWithoutSavingRefusesToDropARelatedRecord(t *testing.T) {
	eachStore(t, func(t *testing.T, f fixture) {
		players := mem.Untyped([]*player{{ID: 1, Team: &team{Name: "new"}}})
		enginetest.Want(t, f.players.Put(t.Context(), players, nil, false), errs.ErrInvalid)
	})
}

func TestCopiesOfARelatedRecordAreWrittenOnceAndMustAgree(t *testing.T) {
	eachStore(t, func(t *testing.T, f fixture) {
		second := &team{ID: 1}
		enginetest.Want(t, f.save(&player{Team: &team{ID: 1}}, &player{Team: second}), nil)
		enginetest.Equal(t, second.Version, 1)
		enginetest.Equal(t, f.get(2).Team, second)

		enginetest.Want(t, f.save(&player{Team: &team{ID: 2, Name: "a"}}, &player{Team: &team{ID: 2, Name: "b"}}), errs.ErrInvalid)
	})
}

func TestInsertLeavesAnEqualRelatedRecordAloneAndRefusesAnother(t *testing.T) {
	eachStore(t, func(t *testing.T, f fixture) {
		red := &team{Name: "red"}
		enginetest.Want(t, f.insert(&player{Team: red}), nil)
		enginetest.Want(t, f.insert(&player{Team: red}), nil)
		enginetest.Equal(t, f.get(2).Team.Version, 1)
		red.Name = "blue"
		enginetest.Want(t, f.insert(&player{Team: red}), errs.ErrExists)
	})
}

func TestAKeyThatAnotherProcessHasTakenIsGeneratedAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, f fixture) {
		enginetest.Want(t, f.save(&player{Team: &team{}}), nil)
		enginetest.Want(t, newFixture(t, f.store).save(&player{Team: &team{ID: 2, Name: "theirs"}}), nil)
		mine := &player{Team: &team{Name: "mine"}}
		enginetest.Want(t, f.save(mine), nil)
		if mine.TeamID == 2 {
			t.Fatal("the other process's team was replaced")
		}
		enginetest.Equal(t, f.get(mine.ID), mine)
	})
}

func TestOnAShardedStoreOnlyThoseWhoReferToAFailedRecordAreSkipped(t *testing.T) {
	f := newFixture(t, mock.NewShardedStore())
	f.store.On(mock.Commit).In("teams").Fail(nil)
	skipped := &player{Team: &team{}}
	alone := &player{}
	partial, ok := errors.AsType[*errs.PartialError](f.save(skipped, alone))
	if !ok || len(partial.Failed) != 2 {
		t.Fatalf("got %v, want two failures", partial)
	}
	enginetest.Want(t, partial.Failed[0], errs.ErrSkipped)
	enginetest.Want(t, partial.Failed[1], mock.ErrInjected)
	enginetest.Equal(t, skipped, &player{Team: &team{}})
	enginetest.Equal(t, f.get(alone.ID), alone)
}

func TestALongWriteOnAShardedStoreReadsTheCatalogOnlyAtItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, mock.NewShardedStore())
		f.store.On(mock.Commit).Always().Delay(2 * time.Second) // longer than a lease
		reads := f.store.On(mock.Get).In(catalog.Space).Always().Delay(time.Millisecond)
		time.Sleep(2 * time.Second)
		enginetest.Want(t, f.save(&player{ID: 1, Team: &team{ID: 1}}, &player{ID: 2, Team: &team{ID: 2}}), nil)
		enginetest.Equal(t, reads.Struck(), 2) // one for each entity
	})
}
