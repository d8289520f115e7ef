package aerospike

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/aerospike/aerospike-client-go/v8/types"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// A page is read whole and then sorted. These bound its records and bytes.
const (
	minPage      = 256
	maxPage      = 10_000
	maxPageBytes = 32 << 20
)

// maxScans is how many of a store's scan requests are under way at once. A node
// refuses, and does not queue, those past its query-threads-limit, by default 128.
const maxScans = 8

func (s *store) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	cursors := make([]cursor, len(ranges))
	var err error
	for i, r := range ranges {
		if cursors[i], err = startOf(r); err != nil {
			return nil, err
		}
	}
	ends := make([]stores.Scanned, len(ranges))
	for i, r := range ranges {
		ends[i].Resume, err = s.scan(ctx, r, cursors[i], func(e stores.Entry) (bool, error) { return visit(i, e) })
		if err != nil {
			return nil, err
		}
	}
	return ends, nil
}

func (s *store) scan(ctx context.Context, r stores.Range, at cursor, visit func(stores.Entry) (bool, error)) (resume []byte, err error) {
	set := s.set(r.Space)
	size := maxPage
	left := r.Limit
	if r.Limit > 0 { // a window is meant to fill part of a page
		size = max(minPage, 4*min(r.Limit, maxPage/4))
	}
	for !at.ended() {
		p, err := s.page(ctx, set, at, size)
		if err != nil {
			return nil, err
		}
		var records []scanned
		records, at = at.advance(p)
		for i, record := range records {
			more, err := visit(record.entry)
			left--
			if err != nil || at.ended() && i == len(records)-1 {
				return nil, err
			}
			if !more || left == 0 {
				return at.resumeAfter(record.key), nil
			}
		}
	}
	return nil, nil
}

type scanned struct {
	key   *as.Key
	entry stores.Entry
}

// page is records from a window of partitions, in scan order. It has the first
// records of each partition, and all of them if it is whole.
type page struct {
	records []scanned
	whole   bool
	light   bool // there is room for a window twice as wide
}

func (s *store) page(ctx context.Context, set string, at cursor, size int) (page, error) {
	var p page
	var damage error
	bytes := 0
	filter := at.filter(at.width)
	policy := scanPolicy(live, size)
	// All bins: a record with none of those named would count towards the size
	// unseen, and a page that was cut short would pass for whole.
	err := s.stream(ctx, policy, filter, set, nil, func(r *as.Record) bool {
		var e stores.Entry
		e, damage = entry(nil, r)
		if damage == nil {
			e.Key, damage = s.encodedKey(set, r.Key.Value(), digestOf(r.Key))
		}
		p.records = append(p.records, scanned{r.Key, e})
		bytes = bytes + len(e.Key) + len(e.Value)
		return damage == nil && bytes < maxPageBytes
	})
	if err != nil {
		return page{}, err
	}
	if damage != nil {
		return page{}, damage
	}
	// The server sends each partition in order, and several at once.
	slices.SortStableFunc(p.records, func(a, b scanned) int { return cmp.Compare(a.key.PartitionId(), b.key.PartitionId()) })
	p.whole = bytes < maxPageBytes && filter.IsDone()
	p.light = len(p.records) < size/4 && bytes < maxPageBytes/4
	return p, nil
}

func (s *store) Count(ctx context.Context, r stores.Range) (int, error) {
	at, err := startOf(r)
	if err != nil {
		return 0, err
	}
	// MaxRecords is shared out among the nodes, and may give fewer than there are.
	n := 0
	policy := scanPolicy(live, 0)
	policy.IncludeBinData = false
	if err := s.stream(ctx, policy, at.filter(partitions), s.set(r.Space), nil, func(*as.Record) bool { n++; return n != r.Limit }); err != nil {
		return 0, err
	}
	return n, nil
}

func startOf(r stores.Range) (cursor, error) {
	if len(r.Start) > 0 || len(r.End) > 0 || r.Reverse || r.Stamp {
		return cursor{}, errs.New(stores.ErrUnsupported, "Aerospike keeps no order of keys, and scans only whole spaces")
	}
	return parseCursor(r.Resume)
}

func scanPolicy(filter *as.Expression, maxRecords int) *as.ScanPolicy {
	p := as.NewScanPolicy()
	p.FilterExpression = filter
	p.MaxRecords = int64(maxRecords)
	p.RecordQueueSize = 16
	p.SocketTimeout = bulkTimeout
	p.TotalTimeout = time.Hour
	return p
}

// stream passes records to take until that returns false. It runs on another
// goroutine, which may go on after an error.
func (s *store) stream(ctx context.Context, policy *as.ScanPolicy, filter *as.PartitionFilter, set string, bins []string, take func(*as.Record) bool) error {
	_, err := await(ctx, s.lease, func() (struct{}, error) {
		select {
		case s.scans <- struct{}{}:
			defer func() { <-s.scans }()
		case <-ctx.Done():
			return struct{}{}, ctx.Err()
		}
		results, err := s.client.ScanPartitions(policy, filter, s.namespace, set, bins...)
		if err != nil {
			return struct{}{}, explain(err)
		}
		return struct{}{}, drain(ctx, results, take)
	})
	if code(err) == types.FAIL_FORBIDDEN {
		err = fmt.Errorf("%w: if many processes scan at once, raise the servers' query-threads-limit", err)
	}
	if err != nil {
		return fmt.Errorf("scan Aerospike set %s: %w", set, err)
	}
	return nil
}

// drain reads to the end even after it has closed results, since Close waits for
// senders that an unread error would block.
func drain(ctx context.Context, results *as.Recordset, take func(*as.Record) bool) (err error) {
	wanted, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(wanted, func() { _ = results.Close() }) // fails only if closed
	for result := range results.Results() {
		if wanted.Err() != nil {
			continue
		}
		err = explain(result.Err)
		if err != nil || !take(result.Record) {
			stop()
		}
	}
	return cmp.Or(ctx.Err(), err)
}
