package embedded

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

const (
	sweepInterval = time.Second
	// sweepBatch bounds how long a commit waits for the sweep.
	sweepBatch = 2000
)

func (s *Store) startSweeper() {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	s.stopSweeper = func() { cancel(); <-stopped }
	go func() {
		defer close(stopped)
		for tick := time.Tick(sweepInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			for more := true; more && ctx.Err() == nil; {
				s.writer.Lock()
				more = s.sweep()
				s.writer.Unlock()
			}
		}
	}()
}

// sweep removes a batch of expired entries, and reports whether to go on. It is
// for the holder of s.writer. A space that fails is left for the next sweep:
// its entries stay hidden, and the first failure in a row is logged.
func (s *Store) sweep() bool {
	var clock expiry.Clock
	for space, due := range s.due {
		if !clock.Passed(due) {
			continue
		}
		var next int64
		err := s.update(func(txn Txn) (err error) {
			next, err = sweepSpace(txn, space, due, &clock)
			return err
		})
		if err != nil {
			log := s.sweepLogs[space]
			log.Report(context.Background(), err, slog.String("space", space))
			s.sweepLogs[space] = log
			continue
		}
		delete(s.sweepLogs, space)
		s.due[space] = next
		if next == 0 {
			delete(s.due, space)
		}
		return true
	}
	return false
}

// sweepSpace settles the listings that are due at or after from: it removes each
// one's entry, or lists it again if it lives on. It returns the time of the next
// listing in the space, or 0 if there is none.
func sweepSpace(txn Txn, space string, from int64, clock *expiry.Clock) (next int64, err error) {
	index := expiry.IndexSpace(space)
	var writes []stores.Write
	for k, _ := txn.Seek(index, expiry.IndexKey(from, nil), nil, false); k != nil; k, _ = txn.Next() {
		if expires, _ := expiry.SplitIndexKey(k); !clock.Passed(expires) || len(writes) == sweepBatch {
			next = expires
			break
		}
		writes = append(writes, stores.Write{Space: index, Key: bytes.Clone(k), Delete: true})
	}
	for _, listed := range writes {
		_, key := expiry.SplitIndexKey(listed.Key)
		switch expires := storedExpiry(txn, space, key); {
		case clock.Passed(expires):
			writes = append(writes, stores.Write{Space: space, Key: key, Delete: true})
		case expires != 0:
			writes = append(writes, listing(space, key, expires, false))
			next = min(cmp.Or(next, expires), expires)
		}
	}
	if err := txn.Done(); err != nil || writes == nil {
		return next, err
	}
	return next, txn.Apply(sorted(writes))
}
