package remote

import (
	"bytes"
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/expiry"
)

const (
	// openPage is the size of a page where the caller may stop at any entry.
	openPage = 1000
	// MaxPage is the most entries that a Pager is asked for in one range.
	MaxPage = 10_000
)

// Page is the first entries of a range, with those that have expired.
type Page struct {
	Entries []stores.Entry
	// More says that entries may follow. Entries is then not empty.
	More bool
	// Now is the time at which to judge expiry.
	Now expiry.Clock
	// Stamp is that of a range that starts with this page, before any entry.
	Stamp stores.Stamp
}

// Pager is an ordered engine that is read in pages.
type Pager interface {
	// Pages makes one request, and returns a page for the first range and for as
	// many that follow as fit. The ranges have a Limit and no Resume.
	Pages(ctx context.Context, ranges []stores.Range) ([]Page, error)
	// Include adds the next entry to a range's stamp.
	Include(stamp *stores.Stamp, e *stores.Entry)
}

// Scan is [stores.Store.Scan].
func Scan(ctx context.Context, pager Pager, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	requests := make([]stores.Range, len(ranges))
	for i, r := range ranges {
		requests[i] = request(r, r.Limit)
	}
	scanned := make([]stores.Scanned, len(ranges))
	var pages []Page
	for i, r := range ranges {
		var err error
		if len(pages) == 0 {
			if pages, err = pager.Pages(ctx, requests[i:]); err != nil {
				return nil, err
			}
		}
		scanned[i], err = scanRange(ctx, pager, r, pages[0], func(e stores.Entry) (bool, error) { return visit(i, e) })
		if err != nil {
			return nil, err
		}
		pages = pages[1:]
	}
	return scanned, nil
}

func request(r stores.Range, size int) stores.Range {
	if size <= 0 {
		size = openPage
	}
	r.Start, r.End = r.Bounds()
	r.Resume, r.Limit = nil, min(size, MaxPage)
	return r
}

func scanRange(ctx context.Context, pager Pager, r stores.Range, page Page, visit func(stores.Entry) (bool, error)) (stores.Scanned, error) {
	var s stores.Scanned
	if r.Stamp {
		s.Stamp = page.Stamp
	}
	for left := r.Limit; ; {
		for i := range page.Entries {
			e := &page.Entries[i]
			if page.Now.Passed(e.Expires) {
				continue
			}
			if r.Stamp {
				pager.Include(&s.Stamp, e)
			}
			more, err := visit(*e)
			if left--; err != nil || !more || left == 0 {
				s.Resume = bytes.Clone(e.Key)
				return s, err
			}
		}
		if !page.More {
			return s, nil
		}
		// A whole page at least, or a small limit would crawl over expired entries.
		r.Resume = page.Entries[len(page.Entries)-1].Key
		pages, err := pager.Pages(ctx, []stores.Range{request(r, max(left, openPage))})
		if err != nil {
			return s, err
		}
		page = pages[0]
	}
}
