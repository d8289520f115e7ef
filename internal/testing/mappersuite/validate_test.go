package mappersuite_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// inspected is checked by the function that its ctx has under inspectionKey.
type inspected struct {
	_  struct{} `kv:"entity=inspected"`
	ID int      `kv:"key,auto"`
}

type inspectionKey struct{}

func (*inspected) Validate(ctx context.Context) error {
	return ctx.Value(inspectionKey{}).(func(context.Context) error)(ctx)
}

func inspecting(t *testing.T, check func(context.Context) error) context.Context {
	return context.WithValue(t.Context(), inspectionKey{}, check)
}

func TestValidateMayTakeTheContext(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		c := register[inspected, int](t, db)
		ok(t, c.Put(inspecting(t, func(context.Context) error { return nil }), &inspected{ID: 1}))
		ctx := inspecting(t, func(context.Context) error { return errRude })
		for _, err := range []error{
			c.Put(ctx, &inspected{}),
			c.Insert(ctx, &inspected{}, &inspected{}),
			errorOf(c.Modify(ctx, 1, func(*inspected) error { return nil })),
			errorOf(c.Import(ctx, generated(2, func(int) *inspected { return &inspected{} }))),
		} {
			fails(t, err, mapper.ErrInvalid)
			fails(t, err, errRude)
		}
		wantCount(t, c, 1)
	})
}

func TestWhatValidateReadsIsPartOfTheWrite(t *testing.T) {
	db, store := mockedDB(t)
	c := register[inspected, int](t, db)
	permits := keyedAs[int](t, db, "permits")
	theirs := keyedAs[int](t, newDB(t, store), "permits")
	ok(t, permits.Put(t.Context(), &named[int]{ID: 1}))
	fails(t, c.Put(inspecting(t, func(ctx context.Context) error {
		return errors.Join(errorOf(permits.Get(ctx, 1)), theirs.Delete(t.Context(), 1))
	}), &inspected{}), mapper.ErrNotFound)

	fails(t, c.Put(inspecting(t, func(ctx context.Context) error { return permits.Put(ctx, &named[int]{ID: 2}) }), &inspected{}), mapper.ErrInvalid, "cannot write")
	wantCount(t, c, 0)
	wantCount(t, permits, 0)
}

type (
	firstRule  struct{ A int }
	secondRule struct{ B int }
	deeperRule struct{ secondRule }

	boolRule    struct{}
	listRule    struct{}
	pointerRule struct{}
	strictRule  struct{}
	silentRule  struct{}
)

func (firstRule) Validate() error                  { return errRude }
func (*secondRule) Validate(context.Context) error { return errHoarse }
func (boolRule) Validate() bool                    { return false }
func (*listRule) Validate() []error                { return nil }
func (*pointerRule) Validate() *mapper.Error       { return nil }
func (*strictRule) Validate(bool) error            { return nil }
func (*silentRule) Validate()                      {}

type twoRules struct {
	firstRule
	secondRule
}

type joinedRules struct {
	named[int]
	firstRule
	deeperRule
}

func (j joinedRules) Validate() error {
	return errors.Join(j.firstRule.Validate(), j.deeperRule.Validate(context.Background()))
}

type genericRules[K any] struct {
	named[K]
	firstRule
	deeperRule
}

func (*genericRules[K]) Validate() error { return errHoarse }

func TestRegisterRefusesAValidateThatWouldNotRun(t *testing.T) {
	type siblings struct {
		named[int]
		firstRule
		*secondRule
	}
	type cousins struct {
		named[int]
		firstRule
		deeperRule
	}
	type inherited struct {
		named[int]
		twoRules
	}
	type shadowed struct {
		named[int]
		firstRule
		Validate bool
	}
	db, _ := mockedDB(t)
	name := mapper.Tag("_", "entity=things")
	fails(t, registerError[siblings, int](t, db, name), mapper.ErrInvalid, "Validate", "firstRule", "secondRule")
	fails(t, registerError[cousins, int](t, db, name), mapper.ErrInvalid, "Validate", "firstRule", "deeperRule")
	fails(t, registerError[inherited, int](t, db, name), mapper.ErrInvalid, "Validate", "firstRule", "secondRule")
	fails(t, registerError[shadowed, int](t, db, name), mapper.ErrInvalid, "Validate", "firstRule")

	for _, err := range []error{
		registerError[struct {
			named[int]
			boolRule
		}, int](t, db, name),
		registerError[struct {
			named[int]
			listRule
		}, int](t, db, name),
		registerError[struct {
			named[int]
			pointerRule
		}, int](t, db, name),
		registerError[struct {
			named[int]
			strictRule
		}, int](t, db, name),
		registerError[struct {
			named[int]
			silentRule
		}, int](t, db, name),
	} {
		fails(t, err, mapper.ErrInvalid, "Validate() error", "Validate(context.Context) error")
	}
}

func TestAnEntitysOwnValidateStandsForTheEmbeddedOnes(t *testing.T) {
	type promoted struct {
		named[int]
		deeperRule
	}
	type wrapper struct{ joinedRules }
	ctx := t.Context()
	key := named[int]{ID: 1}
	fails(t, program[promoted](t, mock.NewStore(), "msgpack").Put(ctx, &promoted{named: key}), errHoarse)
	fails(t, program[joinedRules](t, mock.NewStore(), "msgpack").Put(ctx, &joinedRules{named: key}), errHoarse)
	fails(t, program[wrapper](t, mock.NewStore(), "msgpack").Put(ctx, &wrapper{joinedRules{named: key}}), errHoarse)
	fails(t, program[genericRules[int]](t, mock.NewStore(), "msgpack").Put(ctx, &genericRules[int]{named: key}), errHoarse)
}

type memo struct {
	_       struct{} `kv:"entity=memos"`
	ID      int      `kv:"key"`
	Version int      `kv:"version"`
	Text    string
	Updated time.Time
	Audit   struct {
		Stamps []int64
		Note   string `kv:"-"`
	}
}

var memoClock atomic.Int64

func (m *memo) Validate() error {
	m.Updated = time.Unix(memoClock.Add(1), 0).UTC()
	m.Audit.Stamps = append(m.Audit.Stamps, m.Updated.Unix())
	return nil
}

type folder struct {
	_     struct{} `kv:"entity=folders"`
	ID    int      `kv:"key,auto"`
	Keys  []int    `kv:"ref=memos"`
	Memos []*memo  `kv:"join=Keys"`
}

func TestEqualCopiesAreSavedThoughValidateSetsATime(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		folders := register[folder, int](t, db).With("Memos").Saving("Memos")
		f := &folder{Memos: []*memo{{ID: 1}, {ID: 1}}}
		for range 2 {
			ok(t, folders.Put(t.Context(), f))
			wantEqual(t, fetch(t, folders, f.ID), f)
		}
		f.Memos[1].Audit.Note = "not stored"
		ok(t, folders.Put(t.Context(), f))
		wantEqual(t, f.Memos[1].Audit.Note, "not stored")

		f.Memos[1].Text = "changed"
		fails(t, folders.Put(t.Context(), f), mapper.ErrInvalid, "two copies")
	})
}

func TestEqualCopiesStayEqualThroughARerunAndAFailure(t *testing.T) {
	db, store := mockedDB(t)
	folders := register[folder, int](t, db).With("Memos").Saving("Memos")
	f := &folder{Memos: []*memo{{ID: 1}, {ID: 1}}}
	store.On(mock.Commit).Fail(nil)
	fails(t, folders.Put(t.Context(), f), mock.ErrInjected)
	store.On(mock.Commit).Conflict()
	ok(t, folders.Put(t.Context(), f))
	wantEqual(t, fetch(t, folders, f.ID), f)
}
