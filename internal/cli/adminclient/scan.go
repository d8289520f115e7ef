package adminclient

import (
	"bytes"
	"context"
	"encoding/gob"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// A scan may stop at any entry, so its pages start small. They grow, to save round trips.
const (
	firstPage  = 64 << 10
	pageGrowth = 4
)

// Scan implements [stores.Store].
func (s *Store) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	scanned := make([]stores.Scanned, len(ranges))
	var pages []adminwire.Page // the first of each range from i on, as far as they have been read
	for i, r := range ranges {
		var err error
		if len(pages) == 0 {
			pages, err = s.firstPages(ctx, ranges[i:])
			if err != nil {
				return nil, err
			}
		}
		scanned[i], err = s.scanRange(ctx, r, pages[0], func(e stores.Entry) (bool, error) { return visit(i, e) })
		if err != nil {
			return nil, err
		}
		pages = pages[1:]
	}
	return scanned, ctx.Err()
}

// firstPages returns a page of the first range, and perhaps of others.
func (s *Store) firstPages(ctx context.Context, ranges []stores.Range) ([]adminwire.Page, error) {
	if s.capabilities.Ordered {
		return s.readPages(ctx, ranges[:min(len(ranges), adminwire.MaxItems)], firstPage)
	}
	if ranges[0].Resume == nil {
		return s.readPages(ctx, ranges[:1], firstPage)
	}
	var rest adminwire.Page
	if err := gob.NewDecoder(bytes.NewReader(ranges[0].Resume)).Decode(&rest); err != nil {
		return nil, errs.New(errs.ErrInvalid, "the range's Resume is not from a scan of this store")
	}
	return []adminwire.Page{rest}, nil
}

func (s *Store) readPages(ctx context.Context, ranges []stores.Range, size int) ([]adminwire.Page, error) {
	pages, err := Do(ctx, s.client, adminwire.Scan, adminwire.ScanRequest{Source: s.readSource(), Ranges: ranges, Bytes: size})
	if err == nil && len(pages) == 0 {
		return nil, errMalformed
	}
	return pages, err
}

// scanRange visits the entries of one range, given its first page.
func (s *Store) scanRange(ctx context.Context, r stores.Range, page adminwire.Page, visit func(stores.Entry) (bool, error)) (stores.Scanned, error) {
	var checks []stores.Check
	var last stores.Entry
	size := firstPage
	more := true
	for {
		if r.Stamp && !s.isSnapshot() {
			checks = append(checks, r.Covered(page.Scanned))
		}
		for more && len(page.Entries) > 0 {
			var err error
			last, page.Entries, err = page.Entries.Next()
			if err != nil {
				return stores.Scanned{}, err
			}
			more, err = visit(last)
			if err != nil {
				return stores.Scanned{}, err
			}
			if r.Limit > 0 {
				r.Limit--
				more = more && r.Limit > 0
			}
		}
		if !more {
			resume, err := s.resumeAfter(last, page)
			return stores.Scanned{Resume: resume, Stamp: s.rangeChecks.add(checks)}, err
		}
		if page.Scanned.Resume == nil {
			return stores.Scanned{Stamp: s.rangeChecks.add(checks)}, nil
		}
		r.Resume = page.Scanned.Resume
		size = min(size*pageGrowth, adminwire.MaxPage)
		pages, err := s.readPages(ctx, []stores.Range{r}, size)
		if err != nil {
			return stores.Scanned{}, err
		}
		page = pages[0]
	}
}

// resumeAfter returns the Resume of a scan that has stopped within a page. An unordered store
// can go on only from the page's end, so there the Resume carries the rest of the page.
func (s *Store) resumeAfter(last stores.Entry, rest adminwire.Page) ([]byte, error) {
	if s.capabilities.Ordered {
		return bytes.Clone(last.Key), nil
	}
	var resume bytes.Buffer
	err := gob.NewEncoder(&resume).Encode(rest)
	return resume.Bytes(), err
}
