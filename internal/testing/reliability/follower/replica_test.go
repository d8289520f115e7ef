package follower

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/kvmap/kvmap/mapper"
)

// errDiverged is what the check looks for.
var errDiverged = errors.New("the replica has diverged")

type copied struct {
	_       struct{} `kv:"entity=copies"`
	ID      int      `kv:"key"`
	Note    string
	Count   int
	ShelfID int
}

// copyOf returns the zero value for nil. No item has that, since keys are never 0.
func copyOf(it *item) copied {
	if it == nil {
		return copied{}
	}
	return copied{ID: it.ID, Note: it.Note, Count: it.Count, ShelfID: it.ShelfID}
}

// progress is the one record that has a replica's cursor.
type progress struct {
	_      struct{} `kv:"entity=progress"`
	ID     int      `kv:"key"`
	Cursor string
}

const progressKey = 1

// replica is a database of its own, with copies of the items. Each commit to it moves its cursor.
type replica struct {
	db       *mapper.DB
	copies   *mapper.Collection[copied, int]
	progress *mapper.Collection[progress, int]
	report   func(event)
}

func openReplica(ctx context.Context, url string, report func(event)) (*replica, error) {
	db, err := mapper.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	r := &replica{db: db, report: report}
	if r.copies, err = mapper.Register[copied, int](ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if r.progress, err = mapper.Register[progress, int](ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return r, nil
}

// cursor returns the stored cursor. If there is none, it first fills the replica from a listing.
func (r *replica) cursor(ctx context.Context, from *source) (string, error) {
	stored, err := r.progress.Get(ctx, progressKey)
	if err == nil {
		return stored.Cursor, nil
	}
	if !errors.Is(err, mapper.ErrNotFound) {
		return "", err
	}
	items, position, err := from.list(ctx)
	if err != nil {
		return "", err
	}
	err = r.db.Update(ctx, func(ctx context.Context) error {
		for _, it := range items {
			c := copyOf(it)
			if err := r.copies.Insert(ctx, &c); err != nil {
				return err
			}
		}
		return r.progress.Insert(ctx, &progress{ID: progressKey, Cursor: position})
	})
	if err != nil {
		return "", err
	}
	r.report(listed)
	return position, nil
}

// follow applies changes until it has applied one to the key last, which may be 0 for never.
func (r *replica) follow(ctx context.Context, from *source, last int) error {
	cursor, err := r.cursor(ctx, from)
	if err != nil {
		return err
	}
	for change, err := range from.items.Watch(ctx, cursor) {
		if err != nil {
			return err
		}
		if err := r.db.Update(ctx, func(ctx context.Context) error { return r.apply(ctx, change) }); err != nil {
			return err
		}
		r.report(applied)
		if change.Key == last {
			return nil
		}
	}
	return fmt.Errorf("%w: Watch ended without an error", errDiverged)
}

func (r *replica) apply(ctx context.Context, change mapper.Change[item, int]) error {
	have, err := r.copies.Get(ctx, change.Key)
	if errors.Is(err, mapper.ErrNotFound) {
		have = &copied{}
	} else if err != nil {
		return err
	}
	old := copyOf(change.Old)
	next := copyOf(change.New)
	if old != *have || old == next {
		return fmt.Errorf("%w: it has %+v under the key %d, and the change is from %+v to %+v", errDiverged, *have, change.Key, old, next)
	}
	if change.New == nil {
		err = r.copies.Delete(ctx, change.Key)
	} else {
		err = r.copies.Put(ctx, &next)
	}
	if err != nil {
		return err
	}
	return r.progress.Put(ctx, &progress{ID: progressKey, Cursor: change.Cursor})
}

// catchUp follows to the end of the log, once the writers have stopped, and compares the records.
// A killed writer's last commit can still arrive after that end, so only a difference that stays counts.
func (r *replica) catchUp(ctx context.Context, from *source) error {
	if _, err := r.cursor(ctx, from); err != nil {
		return err
	}
	var got, want []copied
	for range 3 {
		last := &item{ID: itemKeys + 1 + rand.IntN(1<<30)}
		if err := from.items.Insert(ctx, last); err != nil {
			return err
		}
		if err := r.follow(ctx, from, last.ID); err != nil {
			return err
		}
		items, _, err := from.list(ctx)
		if err != nil {
			return err
		}
		copies, err := r.copies.Where().List(ctx)
		if err != nil {
			return err
		}
		want = nil
		for _, it := range items {
			want = append(want, copyOf(it))
		}
		got = nil
		for _, c := range copies {
			got = append(got, *c)
		}
		if slices.Equal(got, want) {
			return nil
		}
	}
	return fmt.Errorf("%w: it ends with\n%+v\nand the source with\n%+v", errDiverged, got, want)
}
