package follower

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// There are few keys, so that writers meet on them.
const (
	itemKeys  = 24
	shelfKeys = 3
)

// noteMarker begins each item's note. A proxy knows a commit by it.
const noteMarker = "written-as-"

// item is the entity that is followed.
type item struct {
	_  struct{} `kv:"entity=items,changes"`
	ID int      `kv:"key"`
	// Note is different after each write, so no two states of an item are equal.
	Note    string
	Count   int `kv:"index"`
	ShelfID int `kv:"ref=shelves,ondelete=cascade"`
}

// shelf has no log. Deleting one deletes its items.
type shelf struct {
	_  struct{} `kv:"entity=shelves"`
	ID int      `kv:"key"`
}

// source is the database that is written and followed.
type source struct {
	db      *mapper.DB
	items   *mapper.Collection[item, int]
	shelves *mapper.Collection[shelf, int]
}

// newSource takes over the store.
func newSource(ctx context.Context, store stores.Store) (*source, error) {
	db, err := mapper.New(ctx, store)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	s := &source{db: db}
	if s.shelves, err = mapper.Register[shelf, int](ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if s.items, err = mapper.Register[item, int](ctx, db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// list returns the items, and the position of the log at the same moment.
func (s *source) list(ctx context.Context) (items []*item, position string, err error) {
	err = s.db.View(ctx, func(ctx context.Context) (err error) {
		if items, err = s.items.Where().List(ctx); err != nil {
			return err
		}
		position, err = s.items.Position(ctx)
		return err
	})
	return items, position, err
}

// write makes one random write, of any of the kinds that change an item. One that the data
// does not allow, such as an insert on a key that is taken, is no error.
func (s *source) write(ctx context.Context, random *rand.Rand) error {
	err := s.tryWrite(ctx, random)
	if isAny(err, mapper.ErrNotFound, mapper.ErrExists, mapper.ErrConstraint, errRollback) {
		return nil
	}
	return err
}

var errRollback = errors.New("rolled back on purpose")

func (s *source) tryWrite(ctx context.Context, random *rand.Rand) error {
	key := func() int { return 1 + random.IntN(itemKeys) }
	note := func() string { return fmt.Sprint(noteMarker, random.Uint64()) }
	newItem := func(id int) *item {
		return &item{ID: id, Note: note(), Count: random.IntN(4), ShelfID: random.IntN(shelfKeys + 1)}
	}
	change := func(it *item) error { //nolint:unparam // the signature that Modify takes
		it.Note = note()
		it.Count = (it.Count + 1) % 4
		return nil
	}

	var err error
	switch random.IntN(12) {
	case 0, 1:
		return s.items.Put(ctx, newItem(key()))
	case 2:
		first := key()
		return s.items.Put(ctx, newItem(first), newItem(first%itemKeys+1))
	case 3:
		return s.items.Insert(ctx, newItem(key()))
	case 4:
		return s.items.Delete(ctx, key())
	case 5:
		_, err = s.items.Modify(ctx, key(), change)
	case 6:
		_, err = s.items.Upsert(ctx, key(), change)
	case 7:
		_, err = s.items.Where(mapper.Eq("Count", random.IntN(4))).Limit(3).Update(ctx, change)
	case 8:
		_, err = s.items.Where(mapper.Eq("Count", random.IntN(4))).Limit(2).Delete(ctx)
	case 9:
		id := 1 + random.IntN(shelfKeys)
		if err := s.shelves.Delete(ctx, id); err != nil {
			return err
		}
		return s.shelves.Put(ctx, &shelf{ID: id})
	default:
		return s.db.Update(ctx, func(ctx context.Context) error {
			twice := key()
			if err := s.items.Put(ctx, newItem(twice)); err != nil {
				return err
			}
			err := s.db.Update(ctx, func(ctx context.Context) error {
				return errors.Join(s.items.Delete(ctx, key()), errRollback)
			})
			if !errors.Is(err, errRollback) {
				return err
			}
			if _, err := s.items.Modify(ctx, twice, change); err != nil {
				return err
			}
			return s.items.Delete(ctx, key())
		})
	}
	return err
}

func isAny(err error, kinds ...error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

// wrapper passes on the optional methods, which embedding a store does not.
type wrapper struct{ stores.Store }

func (w wrapper) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	return stores.OpenSnapshot(ctx, w.Store)
}

func (w wrapper) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return stores.FollowLog(ctx, w.Store, start)
}

// uncertain reports an unknown outcome for some commits that append, and applies half of those.
// It also counts the commits that it applies, and the unknown outcomes that come from the store.
type uncertain struct {
	wrapper
	report func(event)
}

func (u uncertain) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Appends) == 0 {
		return u.Store.Commit(ctx, b)
	}
	fate := rand.IntN(20)
	if fate == 0 {
		u.report(feignedUnknown)
		return stores.ErrUnknownOutcome
	}
	err := u.Store.Commit(ctx, b)
	if errors.Is(err, stores.ErrUnknownOutcome) {
		u.report(realUnknown)
	}
	if err != nil {
		return err
	}
	u.report(committed)
	if fate == 1 {
		u.report(feignedUnknown)
		return stores.ErrUnknownOutcome
	}
	return nil
}
