package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

func TestServices(t *testing.T) { services.run(t) }

type ticket struct {
	_       struct{} `kv:"entity=tickets,changes"`
	Name    string   `kv:"key"`
	Tenant  string   `kv:"index"`
	Edits   int
	Created time.Time `kv:"created"`
	Updated time.Time `kv:"updated"`
}

func (t *ticket) String() string {
	if t == nil {
		return "none"
	}
	timed := !t.Created.IsZero() && !t.Updated.Before(t.Created)
	return fmt.Sprintf("%s of %s, %d edits, timed %t", t.Name, t.Tenant, t.Edits, timed)
}

// tally is written by a hook.
type tally struct {
	_      struct{} `kv:"entity=tallies"`
	Ticket string   `kv:"key"`
	Writes int
}

// helpdesk has a change log and a hook. Both are part of its state, so the promise of all
// or nothing shows a change or a hook's write that comes twice, or without its record.
type helpdesk struct {
	db      *mapper.DB
	tickets *mapper.Collection[ticket, string]
	acme    *mapper.Collection[ticket, string]
	tallies *mapper.Collection[tally, string]
	// announced counts the runs of the AfterCommit functions that the hook has given.
	announced int
}

func startHelpdesk(ctx context.Context, db *mapper.DB, _ bool) (*helpdesk, error) {
	h := &helpdesk{db: db}
	var failed [2]error
	h.tickets, failed[0] = mapper.Register[ticket, string](ctx, db)
	h.tallies, failed[1] = mapper.Register[tally, string](ctx, db)
	if err := errors.Join(failed[:]...); err != nil {
		return nil, err
	}
	h.acme = h.tickets.Scope(mapper.Eq("Tenant", "acme"))
	h.tickets.OnWrite(func(ctx context.Context, old, next *ticket) error {
		mapper.AfterCommit(ctx, func() { h.announced++ })
		if next == nil {
			next = old
		}
		_, err := h.tallies.Upsert(ctx, next.Name, func(t *tally) error {
			t.Writes++
			return nil
		})
		return err
	})
	return h, nil
}

func (h *helpdesk) populate(ctx context.Context) error {
	return h.tickets.Insert(ctx, &ticket{Name: "a", Tenant: "acme"}, &ticket{Name: "b", Tenant: "other"}, &ticket{Name: "c", Tenant: "acme"})
}

func (h *helpdesk) read(ctx context.Context) (state, error) {
	tickets, ticketsErr := h.tickets.Where().List(ctx)
	tallies, talliesErr := h.tallies.Where().List(ctx)
	changes, changesErr := changesOf(ctx, h.tickets)
	s := state{}
	for _, t := range tickets {
		s["tickets "+t.Name] = row{text: t.String()}
	}
	for _, t := range tallies {
		s["tallies "+t.Ticket] = row{text: fmt.Sprint(t.Writes)}
	}
	for i, text := range changes {
		s[fmt.Sprint("changes ", i)] = row{text: text}
	}
	return s, errors.Join(ticketsErr, talliesErr, changesErr)
}

// changesOf watches for a second of the test's clock, which passes once the watcher is idle.
func changesOf(ctx context.Context, c *mapper.Collection[ticket, string]) (changes partial, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for change, err := range c.Watch(ctx, "") {
		if errors.Is(err, context.DeadlineExceeded) {
			break
		}
		if err != nil {
			return changes, err
		}
		changes = append(changes, fmt.Sprint(change.Old, " → ", change.New))
	}
	return changes, nil
}

// announcing is the prepare of a write of n tickets. AfterCommit must run for each if it succeeds, and else for none.
func announcing(n int, write func(context.Context, *helpdesk) error) func(*fixture[*helpdesk]) func(context.Context) (any, error) {
	return unprepared(func(ctx context.Context, h *helpdesk) (any, error) {
		h.announced = 0
		err := write(ctx, h)
		want := n
		if err != nil {
			want = 0
		}
		if h.announced != want {
			return nil, fmt.Errorf("AfterCommit ran %d times, and should have run %d times", h.announced, want)
		}
		return nil, err
	})
}

func editTicket(t *ticket) error {
	t.Edits++
	return nil
}

var services = suite[*helpdesk]{startHelpdesk, []operation[*helpdesk]{
	{name: "Insert with a change and a hook", spans: true, prepare: announcing(2, func(ctx context.Context, h *helpdesk) error {
		return h.acme.Insert(ctx, &ticket{Name: "d", Tenant: "acme"}, &ticket{Name: "e", Tenant: "acme"})
	})},
	{name: "Modify in a scope", spans: true, prepare: announcing(1, func(ctx context.Context, h *helpdesk) error {
		_, err := h.acme.Modify(ctx, "a", editTicket)
		return err
	})},
	{name: "Delete in and outside a scope", spans: true, prepare: announcing(1, func(ctx context.Context, h *helpdesk) error {
		return h.acme.Delete(ctx, "a", "b")
	})},
	{name: "Put outside a scope", spans: true, refusal: mapper.ErrConstraint, prepare: announcing(0, func(ctx context.Context, h *helpdesk) error {
		return h.acme.Put(ctx, &ticket{Name: "a", Tenant: "acme"}, &ticket{Name: "b", Tenant: "acme"})
	})},
	{name: "Update with a part that is undone, and a detached read", spans: true, prepare: announcing(1, undoAndEdit)},
	{name: "Watch of a scope", spans: true, prepare: unprepared(func(ctx context.Context, h *helpdesk) (any, error) {
		return changesOf(ctx, h.acme)
	})},
	{name: "Position in a View", spans: true, prepare: unprepared(func(ctx context.Context, h *helpdesk) (any, error) {
		var position string
		err := h.db.View(ctx, func(ctx context.Context) (err error) {
			position, err = h.acme.Position(ctx)
			return err
		})
		return position, err
	})},
	{name: "Ping", spans: true, prepare: unprepared(func(ctx context.Context, h *helpdesk) (any, error) {
		return "pinged", h.db.Ping(ctx)
	})},
	{name: "Backup", spans: true, prepare: backUp},
}}

func undoAndEdit(ctx context.Context, h *helpdesk) error {
	undo := errors.New("undo")
	return h.db.Update(ctx, func(ctx context.Context) error {
		err := h.db.Update(ctx, func(ctx context.Context) error {
			if err := h.acme.Delete(ctx, "c"); err != nil {
				return err
			}
			return undo
		})
		if !errors.Is(err, undo) {
			return err
		}
		if _, err := h.tickets.Get(mapper.Detach(ctx), "b"); err != nil {
			return err
		}
		_, err = h.acme.Modify(ctx, "a", editTicket)
		return err
	})
}

// backUp returns what the backup holds. One that fails must leave no file.
func backUp(w *fixture[*helpdesk]) func(context.Context) (any, error) {
	dir := w.t.TempDir()
	path := filepath.Join(dir, "backup")
	return func(ctx context.Context) (any, error) {
		if err := w.program.db.Backup(ctx, path); err != nil {
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				return nil, fmt.Errorf("it has left %v", left)
			}
			return nil, err
		}
		db, err := mapper.Open(w.t.Context(), path)
		w.must(err)
		restored, err := startHelpdesk(w.t.Context(), db, false)
		w.must(err)
		s, err := restored.read(w.t.Context())
		w.must(errors.Join(err, db.Close()))
		return s, nil
	}
}
