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
	var pages []sizedPage // the first of each range from i on, as far as they have been read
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
func (s *Store) firstPages(ctx context.Context, ranges []stores.Range) ([]sizedPage, error) {
	if page, kept := s.readAhead.take(ranges[0]); kept {
		return []sizedPage{page}, nil
	}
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
	return []sizedPage{{Page: rest, size: firstPage}}, nil
}

func (s *Store) readPages(ctx context.Context, ranges []stores.Range, size int) ([]sizedPage, error) {
	pages, err := Do(ctx, s.client, adminwire.Scan, adminwire.ScanRequest{Source: s.readSource(), Ranges: ranges, Bytes: size})
	if err != nil {
		return nil, err
	}
	if len(pages) == 0 {
		return nil, errMalformed
	}
	sized := make([]sizedPage, len(pages))
	for i, page := range pages {
		sized[i] = sizedPage{Page: page, size: size}
	}
	return sized, nil
}

// scanRange visits the entries of one range, given its first page.
func (s *Store) scanRange(ctx context.Context, r stores.Range, page sizedPage, visit func(stores.Entry) (bool, error)) (stores.Scanned, error) {
	var checks []stores.Check
	var last stores.Entry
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
			resume, err := s.resumeAfter(r, last, page)
			return stores.Scanned{Resume: resume, Stamp: s.rangeChecks.add(checks)}, err
		}
		if page.Scanned.Resume == nil {
			return stores.Scanned{Stamp: s.rangeChecks.add(checks)}, nil
		}
		r.Resume = page.Scanned.Resume
		var err error
		page, err = s.nextPage(ctx, r, page)
		if err != nil {
			return stores.Scanned{}, err
		}
	}
}

func (s *Store) nextPage(ctx context.Context, r stores.Range, previous sizedPage) (sizedPage, error) {
	if previous.resumed {
		r.Limit = 0
	}
	pages, err := s.readPages(ctx, []stores.Range{r}, min(previous.size*pageGrowth, adminwire.MaxPage))
	if err != nil {
		return sizedPage{}, err
	}
	return pages[0], nil
}

// resumeAfter returns the Resume of a scan that has stopped within a page. An unordered store
// can go on only from the page's end, so there the Resume carries the rest of the page.
func (s *Store) resumeAfter(r stores.Range, last stores.Entry, rest sizedPage) ([]byte, error) {
	if !s.capabilities.Ordered {
		var resume bytes.Buffer
		err := gob.NewEncoder(&resume).Encode(rest.Page)
		return resume.Bytes(), err
	}
	r.Resume = bytes.Clone(last.Key)
	if s.isSnapshot() {
		rest.resumed = true
		s.readAhead.keep(r, rest)
	}
	return r.Resume, nil
}
