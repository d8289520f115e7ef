package aerospike

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/aerospike/aerospike-client-go/v8/types"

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
	for i, r := range ranges {
		start, err := startCursor(r)
		if err != nil {
			return nil, err
		}
		cursors[i] = start
	}
	ends := make([]stores.Scanned, len(ranges))
	for i, r := range ranges {
		resume, err := s.scan(ctx, r, cursors[i], func(e stores.Entry) (bool, error) { return visit(i, e) })
		if err != nil {
			return nil, err
		}
		ends[i].Resume = resume
	}
	return ends, nil
}

// scan visits one range from a cursor on. It returns where to resume, or nil at the range's end.
func (s *store) scan(ctx context.Context, r stores.Range, at cursor, visit func(stores.Entry) (bool, error)) ([]byte, error) {
	set := s.setName(r.Space)
	size := maxPage
	left := r.Limit
	if r.Limit > 0 { // leaves room, since only a page that is not full can be complete
		size = max(minPage, 4*min(r.Limit, maxPage/4))
	}
	for !at.ended() {
		p, err := s.readPage(ctx, set, at, size)
		if err != nil {
			return nil, err
		}
		var records []scannedRecord
		records, at = at.advance(p)
		for i, record := range records {
			more, err := visit(record.entry)
			if err != nil {
				return nil, err
			}
			if at.ended() && i == len(records)-1 {
				return nil, nil
			}
			left--
			if !more || left == 0 {
				return at.resumeAfter(record.key), nil
			}
		}
	}
	return nil, nil
}

// scannedRecord is an entry with its Aerospike key, whose digest is its position in the scan.
type scannedRecord struct {
	key   *as.Key
	entry stores.Entry
}

// page holds records from consecutive partitions, in scan order. It has the first records of
// each partition.
type page struct {
	records  []scannedRecord
	complete bool // it has all the records of its partitions
	sparse   bool // twice as many partitions would probably fit
}

// readPage reads up to size records from the partitions that the cursor selects.
func (s *store) readPage(ctx context.Context, set string, at cursor, size int) (page, error) {
	var p page
	var decodeErr error
	bytes := 0
	filter := at.filter(at.width)
	policy := scanPolicy(unexpiredFilter, size)
	// This asks for all bins. With a list of them, a record that has none would count towards the size
	// without being returned, and a page that was cut short would look complete.
	err := s.stream(ctx, policy, filter, set, nil, func(r *as.Record) bool {
		var e stores.Entry
		e, decodeErr = decodeEntry(nil, r)
		if decodeErr == nil {
			e.Key, decodeErr = s.encodedKey(set, r.Key.Value(), digestOf(r.Key))
		}
		p.records = append(p.records, scannedRecord{r.Key, e})
		bytes += len(e.Key) + len(e.Value)
		return decodeErr == nil && bytes < maxPageBytes
	})
	if err != nil {
		return page{}, err
	}
	if decodeErr != nil {
		return page{}, decodeErr
	}
	// The server sends each partition in order, and several at once.
	slices.SortStableFunc(p.records, func(a, b scannedRecord) int { return cmp.Compare(a.key.PartitionId(), b.key.PartitionId()) })
	p.complete = bytes < maxPageBytes && filter.IsDone()
	p.sparse = len(p.records) < size/4 && bytes < maxPageBytes/4
	return p, nil
}

func (s *store) Count(ctx context.Context, r stores.Range) (int, error) {
	at, err := startCursor(r)
	if err != nil {
		return 0, err
	}
	// The limit is not sent as MaxRecords, which is divided among the nodes and so can give too few.
	policy := scanPolicy(unexpiredFilter, 0)
	policy.IncludeBinData = false
	n := 0
	err = s.stream(ctx, policy, at.filter(partitions), s.setName(r.Space), nil, func(*as.Record) bool {
		n++
		return n != r.Limit
	})
	if err != nil {
		return 0, err
	}
	return n, nil
}

// startCursor returns where the scan of a range begins, or an error if the range needs ordered
// keys.
func startCursor(r stores.Range) (cursor, error) {
	if len(r.Start) > 0 || len(r.End) > 0 || r.Reverse || r.Stamp {
		return cursor{}, stores.Errorf(stores.ErrUnsupported, "Aerospike keeps no order of keys, and scans only whole spaces")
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

// stream makes one scan request, and passes its records to take until that returns false. take may
// run on another goroutine, and may still be called after stream has returned an error.
func (s *store) stream(
	ctx context.Context, policy *as.ScanPolicy, filter *as.PartitionFilter, set string, bins []string, take func(*as.Record) bool,
) error {
	_, err := await(ctx, s.clientRef, func() (struct{}, error) {
		select {
		case s.scanSlots <- struct{}{}:
			defer func() { <-s.scanSlots }()
		case <-ctx.Done():
			return struct{}{}, ctx.Err()
		}
		results, err := s.client.ScanPartitions(policy, filter, s.namespace, set, bins...)
		if err != nil {
			return struct{}{}, explainError(err)
		}
		return struct{}{}, drain(ctx, results, take)
	})
	if resultCode(err) == types.FAIL_FORBIDDEN {
		err = fmt.Errorf("%w: if many processes scan at once, raise the servers' query-threads-limit", err)
	}
	if err != nil {
		return fmt.Errorf("scan Aerospike set %s: %w", set, err)
	}
	return nil
}

// drain passes records to take until that returns false, an error comes or ctx ends. It then closes
// results but reads on to the end, since Close waits for senders that an unread error would block.
func drain(ctx context.Context, results *as.Recordset, take func(*as.Record) bool) (err error) {
	wanted, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(wanted, func() { _ = results.Close() }) // fails only if closed
	for result := range results.Results() {
		if wanted.Err() != nil {
			continue
		}
		err = explainError(result.Err)
		if err != nil || !take(result.Record) {
			stop()
		}
	}
	return cmp.Or(ctx.Err(), err)
}
