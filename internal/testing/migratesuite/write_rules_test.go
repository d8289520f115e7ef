package migratesuite_test

import (
	"context"
	"math"
	"testing"

	"github.com/kvmap/kvmap/mock"
)

type notice struct {
	_    struct{} `kv:"entity=notices"`
	ID   int64    `kv:"key,auto"`
	Text string
}

func (n *notice) Validate(context.Context) error {
	if n.Text == "" {
		return errNoText
	}
	return nil
}

func TestAMigrationRunsAValidateThatTakesTheContext(t *testing.T) {
	db := open(t, mock.NewStore())
	ok(t, register[notice, int64](t, db).Put(t.Context(), &notice{Text: "a"}))
	fails(t, add(t, db, transform(func(_, next *notice) error {
		next.Text = ""
		return nil
	})), errNoText)
}

func TestMigratingARecordUnderTheGreatestKeyDoesNotEndAutoKeys(t *testing.T) {
	db := open(t, mock.NewStore())
	ok(t, register[notice, int64](t, db).Put(t.Context(), &notice{ID: math.MaxInt64, Text: "a"}))
	ok(t, add(t, db, transform(func(_, _ *notice) error { return nil })))
	next := &notice{Text: "b"}
	ok(t, register[notice, int64](t, db).Put(t.Context(), next))
	equal(t, next.ID, 1)
}
