package crash

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// Activity is a workload that carries on from wherever an earlier run was stopped.
type Activity struct {
	Name string
	work func(ctx context.Context, db *mapper.DB, emit func(Event)) error
	// check compares the store with the log, and may write to it. It reports whether
	// it found a migration or an index build half done.
	check func(ctx context.Context, db *mapper.DB, log *Log) (midway bool, err error)
}

// Activities are all that the tests interrupt.
var Activities = []Activity{
	{Name: "writing", work: writeOrders, check: checkOrders},
	{Name: "migrating", work: migrateItems, check: checkItems},
	{Name: "building", work: buildIndexes, check: checkIndexes},
}

// Run opens a store, does the work and closes the store, and passes each event to
// emit. If the work fails, it is tried again on the open store for as long as retry,
// which may be nil, returns true.
func (a Activity) Run(ctx context.Context, url string, emit func(Event), retry func(error) bool) error {
	emit(Event{Kind: Opening})
	return withDB(ctx, url, emit, func(db *mapper.DB, _ stores.Store) error {
		for {
			emit(Event{Kind: Preparing})
			err := a.work(ctx, db, emit)
			if err != nil && retry != nil && retry(err) {
				continue
			}
			if err != nil {
				return err
			}
			emit(Event{Kind: Closing})
			return nil
		}
	})
}

// Check returns an error unless the store agrees with the log, and the work can be
// finished. It reports whether a migration or an index build was half done. It
// changes the store, so give it a copy.
func (a Activity) Check(ctx context.Context, url string, log *Log) (midway bool, err error) {
	time.Sleep(time.Hour) // on synctest's clock, until all that is meant to expire has
	err = withDB(ctx, url, nil, func(db *mapper.DB, store stores.Store) (err error) {
		logCopy := log.SnapshotWhile(func() {})
		midway, err = a.check(ctx, db, logCopy)
		if err != nil {
			return err
		}
		return errors.Join(verify(ctx, db), checkNoLeftovers(ctx, store))
	})
	return midway, err
}

// withDB opens a store, calls fn and closes the store. Unless emit is nil, it gets
// an event before each write.
func withDB(ctx context.Context, url string, emit func(Event), fn func(*mapper.DB, stores.Store) error) error {
	store, err := stores.Open(ctx, url, stores.Options{})
	if err != nil {
		return err
	}
	if emit != nil {
		store = observedStore{Store: store, emit: emit}
	}
	db, err := mapper.New(ctx, store)
	if err != nil {
		return errors.Join(err, store.Close())
	}
	err = fn(db, store)
	return errors.Join(err, db.Close())
}

// observedStore emits an event before each write. It also shortens the scans of
// migrations and index builds, so that few records make many batches.
type observedStore struct {
	stores.Store
	emit func(Event)
}

const scanLimit = 16

func (w observedStore) Scan(
	ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	ranges = slices.Clone(ranges)
	for i := range ranges {
		ranges[i].Limit = min(ranges[i].Limit, scanLimit)
	}
	return w.Store.Scan(ctx, ranges, visit)
}

func (w observedStore) Commit(ctx context.Context, b *stores.Batch) error {
	if len(b.Writes) > 0 {
		w.emit(Event{Kind: Committing})
	}
	return w.Store.Commit(ctx, b)
}

func (w observedStore) DropSpace(ctx context.Context, space string) error {
	w.emit(Event{Kind: Committing})
	return w.Store.DropSpace(ctx, space)
}

// runConcurrently runs functions at once, and returns all of their errors.
func runConcurrently(fns ...func() error) (err error) {
	results := make(chan error)
	for _, fn := range fns {
		go func() { results <- fn() }()
	}
	for range fns {
		err = errors.Join(err, <-results)
	}
	return err
}

// FollowLog implements [stores.LogFollower].
func (w observedStore) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return stores.FollowLog(ctx, w.Store, start)
}
