package sqlstore

import (
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// pageBytes is about how much of a scan a snapshot holds in memory.
const pageBytes = 8 << 20

var errSnapshotClosed = stores.Errorf(stores.ErrClosed, "the snapshot is closed")

// Share makes a [stores.Snapshot] of a transaction that serves one call at a time. Entries are
// copied, and visited once the transaction is free again, so a visit may read the snapshot.
func Share(tx stores.Snapshot) stores.Snapshot {
	return &snapshot{tx: tx, turn: make(chan struct{}, 1), maxRanges: remote.MaxPage, maxEntries: remote.MaxPage}
}

type snapshot struct {
	turn chan struct{}   // full during a call to tx. It guards the fields below.
	tx   stores.Snapshot // nil after Close
	// maxRanges is the most ranges to ask for at once, and maxEntries the most entries in each. They
	// follow the size of the entries, since a server sends all that was asked for, whether or not it fits.
	maxRanges  int
	maxEntries int
}

// inTurn runs fn once the transaction is free.
func (s *snapshot) inTurn(ctx context.Context, fn func() error) error {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-s.turn }()
	if s.tx == nil {
		return errSnapshotClosed
	}
	return fn()
}

func (s *snapshot) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	var copies arena
	found := make([]stores.Entry, len(keys)) // without a key where there is none
	err := s.inTurn(ctx, func() error {
		return s.tx.Get(ctx, keys, func(i int, e stores.Entry) error {
			found[i] = copies.copyOf(e)
			return nil
		})
	})
	if err != nil {
		return err
	}
	for i, e := range found {
		if e.Key == nil {
			continue
		}
		if err := visit(i, e); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return remote.Scan(ctx, s, ranges, visit)
}

// Pages implements [remote.Pager].
func (s *snapshot) Pages(ctx context.Context, ranges []stores.Range) (pages []remote.Page, err error) {
	err = s.inTurn(ctx, func() (err error) {
		pages, err = s.readPages(ctx, ranges)
		return err
	})
	return pages, err
}

// Include implements [remote.Pager]. A snapshot's ranges have no stamps.
func (*snapshot) Include(*stores.Stamp, *stores.Entry) {}

// readPages reads the ranges up to the entry that fills pageBytes.
func (s *snapshot) readPages(ctx context.Context, ranges []stores.Range) ([]remote.Page, error) {
	asked := make([]stores.Range, min(len(ranges), s.maxRanges))
	for i := range asked {
		asked[i] = ranges[i]
		asked[i].Limit = min(asked[i].Limit, s.maxEntries)
		asked[i].Stamp = false
	}
	var copies arena
	pages := make([]remote.Page, len(asked))
	entries := 0
	scanned, err := s.tx.Scan(ctx, asked, func(i int, e stores.Entry) (bool, error) {
		if copies.size >= pageBytes {
			return false, nil
		}
		pages[i].Entries = append(pages[i].Entries, copies.copyOf(e))
		entries++
		if copies.size >= pageBytes {
			pages = pages[:i+1]
		}
		return copies.size < pageBytes, nil
	})
	if err != nil {
		return nil, err
	}
	for i := range pages {
		pages[i].More = scanned[i].Resume != nil
		pages[i].Now = beforeAnyExpiry
	}
	if copies.size >= pageBytes {
		s.maxRanges = len(pages)
		s.maxEntries = min(entries, remote.MaxPage)
	} else if copies.size < pageBytes/2 {
		s.maxRanges = min(2*s.maxRanges, remote.MaxPage)
		s.maxEntries = min(2*s.maxEntries, remote.MaxPage)
	}
	return pages, nil
}

// beforeAnyExpiry keeps all of a page's entries: the transaction has left out those that had expired.
const beforeAnyExpiry = 1

func (s *snapshot) Count(ctx context.Context, r stores.Range) (n int, err error) {
	err = s.inTurn(ctx, func() (err error) {
		n, err = s.tx.Count(ctx, r)
		return err
	})
	return n, err
}

func (s *snapshot) Spaces(ctx context.Context) (spaces []string, err error) {
	err = s.inTurn(ctx, func() (err error) {
		spaces, err = s.tx.Spaces(ctx)
		return err
	})
	return spaces, err
}

func (s *snapshot) Close() error {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	tx := s.tx
	if tx == nil {
		return nil
	}
	s.tx = nil
	return tx.Close()
}

// arena holds copies of entries in few allocations.
type arena struct {
	block []byte
	size  int // of all the copies, with the entries that point to them
}

func (a *arena) copyOf(e stores.Entry) stores.Entry {
	const entrySize = 72
	const maxBlock = 256 << 10
	n := len(e.Key) + len(e.Value)
	if n > cap(a.block)-len(a.block) {
		a.block = make([]byte, 0, max(n, min(a.size, maxBlock)))
	}
	a.size += n + entrySize
	e.Key = a.add(e.Key)
	e.Value = a.add(e.Value)
	return e
}

func (a *arena) add(b []byte) []byte {
	start := len(a.block)
	a.block = append(a.block, b...)
	return a.block[start:len(a.block):len(a.block)]
}
