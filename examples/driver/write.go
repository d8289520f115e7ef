package levelstore

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/opt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/kit/logs"
)

// Commit is serializable because nothing is written between its checks and its writes.
func (s *store) Commit(_ context.Context, b *stores.Batch) error {
	s.writer.Lock()
	defer s.writer.Unlock()
	before := &state{db: s.db}
	if err := check.All(before, b.Checks); err != nil {
		return err
	}
	appended, err := logs.Writes(before, b.Appends)
	if err != nil {
		return err
	}
	var batch leveldb.Batch
	for _, w := range slices.Concat(b.Writes, appended) {
		if w.Delete {
			batch.Delete(storedKey(w.Space, w.Key))
		} else {
			batch.Put(storedKey(w.Space, w.Key), expiry.Append(nil, w.Value, w.Expires))
		}
	}
	if err := s.write(&batch); err != nil {
		return err
	}
	s.followers.WakeAppended(b.Appends)
	return nil
}

// write makes a batch durable. The caller holds s.writer.
func (s *store) write(batch *leveldb.Batch) error {
	if batch.Len() == 0 {
		return nil
	}
	if s.failed != nil {
		return fmt.Errorf("the store takes no writes until it is opened again, after this error: %w", s.failed)
	}
	if err := s.db.Write(batch, &opt.WriteOptions{Sync: true}); err != nil {
		// The batch may be in LevelDB's log, and appear at the next Open. Later checks would not see it.
		s.failed = err
		return stores.Errorf(stores.ErrUnknownOutcome, "the commit may or may not have happened: %w", err)
	}
	return nil
}

func (s *store) DropSpace(_ context.Context, space string) error {
	defer s.followers.Wake(space)
	return s.deleteWhere(space, func(stores.Entry) bool { return true })
}

// deleteWhere keeps commits out while it reads, so that it deletes nothing that was written since.
func (s *store) deleteWhere(space string, matches func(stores.Entry) bool) error {
	s.writer.Lock()
	defer s.writer.Unlock()
	var batch leveldb.Batch
	err := walk(s.db, stores.Range{Space: space}, func(e stores.Entry) bool {
		if matches(e) {
			batch.Delete(storedKey(space, e.Key))
		}
		return true
	})
	if err != nil {
		return err
	}
	return s.write(&batch)
}

// sweepPeriodically deletes expired entries until ctx ends.
func (s *store) sweepPeriodically(ctx context.Context) {
	var failures expiry.SweepLog
	tick := time.Tick(time.Minute)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			failures.Report(ctx, s.sweep(ctx), slog.String("store", "leveldb"))
		}
	}
}

// sweep reads every entry. A driver for large stores would keep an index by expiry instead.
func (s *store) sweep(ctx context.Context) error {
	spaces, err := s.Spaces(ctx)
	if err != nil {
		return err
	}
	var now expiry.Clock
	for _, space := range spaces {
		if err := s.deleteWhere(space, func(e stores.Entry) bool { return now.Passed(e.Expires) }); err != nil {
			return fmt.Errorf("space %s: %w", space, err)
		}
	}
	return nil
}
