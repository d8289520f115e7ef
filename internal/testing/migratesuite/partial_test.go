package migratesuite_test

import (
	"context"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
)

// ticket has a State of any type.
type ticket[S any] struct {
	_     struct{} `kv:"entity=tickets"`
	ID    int64    `kv:"key"`
	Row   int
	Seat  int
	State S
}

var seatTaken = mapper.Unique("Row+-Seat", mapper.Eq("State", 1))

// ticketOffice is a store with two tickets for one seat, of which the index has the first.
type ticketOffice struct {
	t     *testing.T
	db    *mapper.DB
	steps []migrate.Step
}

func newTicketOffice(t *testing.T) *ticketOffice {
	db := open(t, mock.NewStore())
	tickets, err := mapper.Register[ticket[int8], int64](t.Context(), db, seatTaken)
	ok(t, err)
	ok(t, tickets.Put(t.Context(), &ticket[int8]{ID: 1, State: 1}, &ticket[int8]{ID: 2}))
	return &ticketOffice{t: t, db: db}
}

func (o *ticketOffice) migrate(up stepFunc) error {
	o.steps = append(o.steps, migrate.Step{Name: strings.Repeat("s", len(o.steps)+1), Run: up})
	return migrate.Run(o.t.Context(), o.db, o.steps)
}

func retypeState[S any](ctx context.Context, m *migrate.Migration) error {
	return migrate.Transform(ctx, m, func(*ticket[int8], *ticket[S]) error { return nil }, migrate.Reset("State"))
}

func TestAPartialIndexSurvivesRenamesAndWidening(t *testing.T) {
	o := newTicketOffice(t)
	ok(t, o.migrate(func(ctx context.Context, m *migrate.Migration) error {
		ok(t, migrate.Transform[ticket[int8], ticket[int64]](ctx, m, nil))
		ok(t, m.RenameField(ctx, "tickets", "State", "status"))
		return m.RenameField(ctx, "tickets", "Seat", "place")
	}))
	renamed := []mapper.RegisterOption{mapper.Tag("State", "name=status"), mapper.Tag("Seat", "name=place")}
	tickets, err := mapper.Register[ticket[int64], int64](t.Context(), o.db, renamed...)
	ok(t, err)
	fails(t, tickets.Put(t.Context(), &ticket[int64]{ID: 2, State: 1}), mapper.ErrExists)
	equal(t, tickets.Where(mapper.Eq("State", 1)).OrderBy("Row", "-Seat").Explain(), "tickets: scan all of unique index Row+-Seat where State = ?")
	ok(t, second(mapper.Register[ticket[int64], int64](t.Context(), o.db, append(renamed, seatTaken)...)))
	sound(t, o.db)
}

func TestAMigrationThatWouldBreakAConditionIsRefused(t *testing.T) {
	for _, up := range []stepFunc{
		func(ctx context.Context, m *migrate.Migration) error { return m.DropField(ctx, "tickets", "State") },
		retypeState[string],
		retypeState[[]int8],
	} {
		o := newTicketOffice(t)
		err := o.migrate(up)
		fails(t, err, mapper.ErrInvalid)
		if !strings.Contains(err.Error(), "field State") || !strings.Contains(err.Error(), "Row+-Seat where State = 1") {
			t.Error(err)
		}
		sound(t, o.db)
	}
}

func TestADroppedPartialIndexMakesWayForAnother(t *testing.T) {
	for _, name := range []string{"Row+-Seat", "Row+-Seat where State = 1"} {
		o := newTicketOffice(t)
		start := func(index mapper.RegisterOption) error {
			return second(mapper.Register[ticket[int8], int64](t.Context(), o.db, index))
		}
		ok(t, o.migrate(dropIndex("tickets", name)))
		fails(t, start(seatTaken), mapper.ErrSchema)
		ok(t, start(mapper.Index("Row+-Seat", mapper.Ge("State", 1))))

		ok(t, o.migrate(func(ctx context.Context, m *migrate.Migration) error { return migrate.Redeclare[ticket[int8]](ctx, m) }))
		ok(t, o.migrate(dropIndex("tickets", "Row+-Seat where State >= 1")))
		ok(t, start(seatTaken))
		sound(t, o.db)
	}
}
