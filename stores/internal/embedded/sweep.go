package embedded

import (
	"bytes"
	"context"
	"log/slog"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

const (
	sweepInterval = time.Second
	// sweepBatch is the most index entries in one transaction. It bounds how long a commit waits for the sweep.
	sweepBatch = 2000
)

// startSweeper starts the goroutine that deletes expired entries.
func (s *Store) startSweeper() {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	s.stopSweeper = func() {
		cancel()
		<-stopped
	}
	go func() {
		defer close(stopped)
		s.sweepPeriodically(ctx)
	}()
}

func (s *Store) sweepPeriodically(ctx context.Context) {
	tick := time.Tick(sweepInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		// Commits get their turn between the batches.
		for more := true; more && ctx.Err() == nil; {
			s.writer.Lock()
			more = s.sweepOnce()
			s.writer.Unlock()
		}
	}
}

// sweepAll deletes every expired entry. The caller holds s.writer.
func (s *Store) sweepAll() {
	for more := true; more; {
		more = s.sweepOnce()
	}
}

// sweepOnce deletes one batch of expired entries, and reports whether there may be more.
// A space that fails is left for the next sweep, and its expired entries stay hidden from
// reads meanwhile. The caller holds s.writer.
func (s *Store) sweepOnce() (more bool) {
	var clock expiry.Clock
	for space, earliest := range s.nextExpiry {
		if !clock.Passed(earliest) {
			continue
		}
		var next int64
		swept := stores.Activity{Op: "sweep", Start: time.Now()}
		err := s.update(func(txn Txn) (err error) {
			next, swept.Entries, err = sweepSpace(txn, space, earliest, &clock)
			return err
		})
		if err != nil {
			log := s.sweepLogs[space]
			log.Background = s.background
			log.Report(context.Background(), err, slog.String("space", space))
			s.sweepLogs[space] = log
			continue
		}
		if swept.Entries > 0 {
			s.background.Report(swept)
		}
		delete(s.sweepLogs, space)
		if next == 0 {
			delete(s.nextExpiry, space)
		} else {
			s.nextExpiry[space] = next
		}
		return true
	}
	return false
}

// sweepSpace removes a batch of the index entries whose time has passed, starting at from. For
// each it deletes the entry itself if that has expired, or else indexes it again at its real
// expiry. It returns the earliest time left in the index, or 0 if that is empty, and how many
// entries it deleted.
func sweepSpace(txn Txn, space string, from int64, clock *expiry.Clock) (next int64, deleted int, err error) {
	index := indexSpace(space)
	var writes []stores.Write
	for indexed, _ := txn.Seek(index, indexKey(from, nil), nil, false); indexed != nil; indexed, _ = txn.Next() {
		expires, _ := splitIndexKey(indexed)
		if !clock.Passed(expires) || len(writes) == sweepBatch {
			next = expires
			break
		}
		writes = append(writes, stores.Write{Space: index, Key: bytes.Clone(indexed), Delete: true})
	}

	// The lookups come after the scan, since a Find would end it.
	removed := writes
	for i := range removed {
		_, key := splitIndexKey(removed[i].Key)
		expires := storedExpiry(txn, space, key)
		if clock.Passed(expires) {
			writes = append(writes, stores.Write{Space: space, Key: key, Delete: true})
			deleted++
		} else if expires != 0 {
			writes = append(writes, stores.Write{Space: index, Key: indexKey(expires, key)})
			if next == 0 || expires < next {
				next = expires
			}
		}
	}
	if err := txn.Done(); err != nil {
		return 0, 0, err
	}
	if len(writes) == 0 {
		return next, deleted, nil
	}
	if err := txn.Apply(sorted(writes)); err != nil {
		return 0, 0, err
	}
	return next, deleted, nil
}
