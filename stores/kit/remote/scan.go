package remote

import (
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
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
	cursors := make([]Cursor, len(ranges))
	requests := make([]stores.Range, len(ranges))
	for i, r := range ranges {
		cursors[i] = NewCursor(r)
		requests[i] = request(&cursors[i], r.Limit)
	}
	scanned := make([]stores.Scanned, len(ranges))
	var pages []Page
	for i := range ranges {
		var err error
		if len(pages) == 0 {
			if pages, err = pager.Pages(ctx, requests[i:]); err != nil {
				return nil, err
			}
		}
		scanned[i], err = scanRange(ctx, pager, &cursors[i], pages[0], func(e stores.Entry) (bool, error) { return visit(i, e) })
		if err != nil {
			return nil, err
		}
		pages = pages[1:]
	}
	return scanned, nil
}

func request(c *Cursor, size int) stores.Range {
	if size <= 0 {
		size = openPage
	}
	return c.Page(min(size, MaxPage))
}

func scanRange(ctx context.Context, pager Pager, c *Cursor, page Page, visit func(stores.Entry) (bool, error)) (s stores.Scanned, err error) {
	if c.Stamp {
		s.Stamp = page.Stamp
	}
	for {
		for i := 0; i < len(page.Entries) && !c.Done; i++ {
			e := &page.Entries[i]
			if page.Now.Passed(e.Expires) {
				c.Skip(e.Key)
				continue
			}
			if c.Stamp {
				pager.Include(&s.Stamp, e)
			}
			more, err := visit(*e)
			c.Visited(e.Key, more)
			if err != nil {
				return s, err
			}
		}
		s.Resume = c.Resumption()
		if c.Done || !page.More {
			return s, nil
		}
		// A whole page at least, or a small limit would crawl over expired entries.
		pages, err := pager.Pages(ctx, []stores.Range{request(c, max(c.Limit, openPage))})
		if err != nil {
			return s, err
		}
		page = pages[0]
	}
}
