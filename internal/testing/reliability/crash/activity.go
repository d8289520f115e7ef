package crash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// Activity is work that carries on from wherever an earlier run was stopped.
type Activity struct {
	Name string
	work func(ctx context.Context, db *mapper.DB, tell func(Event)) error
	// check may write. It reports whether it found a migration or a build half done.
	check func(ctx context.Context, db *mapper.DB, log *Log) (midway bool, err error)
}

// Activities are all that the tests interrupt.
var Activities = []Activity{
	{"writing", writeOrders, checkOrders},
	{"migrating", migrateItems, checkItems},
	{"building", buildIndexes, checkIndexes},
}

// Run opens a store, works and closes it. If the work fails, it is tried again
// on the open store for as long as again, which may be nil, says so.
func (a Activity) Run(ctx context.Context, url string, tell func(Event), again func(error) bool) error {
	tell(Event{Kind: Opening})
	return with(ctx, url, tell, func(db *mapper.DB, _ stores.Store) error {
		for {
			tell(Event{Kind: Preparing})
			if err := a.work(ctx, db, tell); err == nil {
				tell(Event{Kind: Closing})
				return nil
			} else if again == nil || !again(err) {
				return err
			}
		}
	})
}

// Check returns an error unless the store is as the log allows, and the work can
// be finished. That changes the store, so give it a copy.
func (a Activity) Check(ctx context.Context, url string, log *Log) (midway bool, err error) {
	time.Sleep(time.Hour) // past all that is meant to expire
	err = with(ctx, url, nil, func(db *mapper.DB, store stores.Store) (err error) {
		if midway, err = a.check(ctx, db, log.During(func() {})); err != nil {
			return err
		}
		return errors.Join(verify(ctx, db), nothingLeftOver(ctx, store))
	})
	return midway, err
}

func with(ctx context.Context, url string, tell func(Event), fn func(*mapper.DB, stores.Store) error) error {
	store, err := stores.Open(ctx, url, stores.Options{})
	if err != nil {
		return err
	}
	if tell != nil {
		store = watched{store, tell}
	}
	db, err := mapper.New(ctx, store)
	if err != nil {
		return errors.Join(err, store.Close())
	}
	return errors.Join(fn(db, store), db.Close())
}

// watched tells of each write. It also shortens the pages of migrations and builds,
// so that few records make many batches.
type watched struct {
	stores.Store
	tell func(Event)
}

const page = 16

func (w watched) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	ranges = slices.Clone(ranges)
	for i := range ranges {
		ranges[i].Limit = min(ranges[i].Limit, page)
	}
	return w.Store.Scan(ctx, ranges, visit)
}

func (w watched) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes) > 0 {
		w.tell(Event{Kind: Committing})
	}
	return w.Store.Commit(ctx, b)
}

func (w watched) DropSpace(ctx context.Context, space string) error {
	w.tell(Event{Kind: Committing})
	return w.Store.DropSpace(ctx, space)
}

// together runs functions at once, and returns all of their errors.
func together(fns ...func() error) (err error) {
	results := make(chan error)
	for _, fn := range fns {
		go func() { results <- fn() }()
	}
	for range fns {
		err = errors.Join(err, <-results)
	}
	return err
}

func verify(ctx context.Context, db *mapper.DB) error {
	problems, err := db.Verify(ctx)
	if len(problems) > 0 {
		return fmt.Errorf("%d problems from Verify, such as: %v", len(problems), problems[0])
	}
	return err
}
