package migratesuite_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

var errNoText = errors.New("no text")

// Edits counts the calls of Validate, as a time of update would show them.
type Edits struct {
	Text  string
	Saves map[string]int
}

func (e *Edits) Validate() error {
	if e.Text == "" {
		return errNoText
	}
	e.Saves["all"]++
	return nil
}

type article struct {
	_  struct{} `kv:"entity=articles"`
	ID int      `kv:"key"`
	Edits
}

type revision struct {
	_  struct{} `kv:"entity=revisions"`
	ID int      `kv:"key,auto"`
	Edits
}

func TestValidateChecksAMigratedRecordAndChangesNothing(t *testing.T) {
	ctx := t.Context()
	db := open(t, mock.NewStore())
	ok(t, register[article, int](t, db).Put(ctx, &article{ID: 1, Edits: Edits{"a", map[string]int{}}}))
	savedOnce := Edits{"a", map[string]int{"all": 1}}
	for _, step := range []stepFunc{
		func(ctx context.Context, m *migrate.Migration) error { return migrate.Redeclare[article](ctx, m) },
		transform(func(_, _ *article) error { return nil }),
		func(ctx context.Context, m *migrate.Migration) error {
			return migrate.Split(ctx, m, func(_, next *article, add func(*revision) error) error { return add(&revision{Edits: next.Edits}) })
		},
	} {
		ok(t, add(t, db, step))
		equal(t, list(t, register[article, int](t, db)), []*article{{ID: 1, Edits: savedOnce}})
	}
	equal(t, list(t, register[revision, int](t, db)), []*revision{{ID: 1, Edits: savedOnce}})

	err := add(t, db, transform(func(_, next *article) error {
		next.Text = ""
		return nil
	}))
	fails(t, err, errNoText)
	fails(t, err, mapper.ErrInvalid)
}

type stamped struct {
	_  struct{} `kv:"entity=stamped"`
	ID int      `kv:"key"`
	By string
}

type author struct{}

func (s *stamped) Validate(ctx context.Context) error {
	by, known := ctx.Value(author{}).(string)
	if !known {
		return errors.New("no author")
	}
	s.By = by
	return nil
}

func TestValidateGetsTheContextOfTheStep(t *testing.T) {
	db := open(t, mock.NewStore())
	ok(t, register[stamped, int](t, db).Put(context.WithValue(t.Context(), author{}, "ada"), &stamped{ID: 1}))
	fails(t, add(t, db, transform[stamped, stamped](nil)), mapper.ErrInvalid)
	ok(t, add(t, db, func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Redeclare[stamped](context.WithValue(ctx, author{}, "the step"), m)
	}))
	equal(t, list(t, register[stamped, int](t, db)), []*stamped{{ID: 1, By: "ada"}})
}
