package remote

import (
	"context"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// MaxPage is the most entries that a [Pager] is asked for in one range.
const MaxPage = 10_000

// defaultPage is the size of a page for a range without a limit, whose caller may stop at any entry.
const defaultPage = 1000

// Page is the first entries of a range, in the order of the scan.
type Page struct {
	// Entries may include expired ones, and may be fewer than the range's Limit. Their
	// bytes must stay valid until Scan returns.
	Entries []stores.Entry
	// More says that entries may follow. Entries must then not be empty.
	More bool
	// Now is the time by which to judge expiry. If it is zero, the system's clock is used.
	Now expiry.Clock
	// Stamp is the stamp of a scan that begins with this page, before any entry is included.
	// It is zero for the digests of package check. An engine with revisions puts one here.
	Stamp stores.Stamp
}

// Pager is an ordered engine that is read in pages.
type Pager interface {
	// Pages makes one request. It returns a page for the first range, and for as many
	// of those that follow as fit. Each range has a Limit and no Resume. Its Start may be
	// past its End, and then it is empty.
	Pages(ctx context.Context, ranges []stores.Range) ([]Page, error)
	// Include adds the next entry to a range's stamp.
	Include(stamp *stores.Stamp, e *stores.Entry)
}

// Scan is [stores.Store.Scan] for a Pager. It asks for the first pages of all the ranges
// together, so that short ranges share a request.
func Scan(
	ctx context.Context, pager Pager, ranges []stores.Range, visit func(i int, e stores.Entry) (more bool, err error),
) ([]stores.Scanned, error) {
	cursors := make([]Cursor, len(ranges))
	requests := make([]stores.Range, len(ranges))
	for i, r := range ranges {
		cursors[i] = NewCursor(r)
		requests[i] = pageRequest(&cursors[i], r.Limit)
	}

	scanned := make([]stores.Scanned, len(ranges))
	var firstPages []Page // of the ranges from i on, as far as they have been read
	for i := range ranges {
		var err error
		if len(firstPages) == 0 {
			firstPages, err = pager.Pages(ctx, requests[i:])
			if err != nil {
				return nil, err
			}
		}
		visitEntry := func(e stores.Entry) (bool, error) { return visit(i, e) }
		scanned[i], err = scanRange(ctx, pager, &cursors[i], firstPages[0], visitEntry)
		if err != nil {
			return nil, err
		}
		firstPages = firstPages[1:]
	}
	return scanned, nil
}

// pageRequest returns the range to ask a Pager for, to get up to limit more entries.
func pageRequest(c *Cursor, limit int) stores.Range {
	if limit <= 0 {
		limit = defaultPage
	}
	return c.Page(min(limit, MaxPage))
}

// scanRange visits the entries of one range, given its first page.
func scanRange(
	ctx context.Context, pager Pager, c *Cursor, page Page, visit func(stores.Entry) (bool, error),
) (stores.Scanned, error) {
	var result stores.Scanned
	if c.Stamp {
		result.Stamp = page.Stamp
	}
	for {
		for i := 0; i < len(page.Entries) && !c.Done; i++ {
			e := &page.Entries[i]
			if page.Now.Passed(e.Expires) {
				c.Skip(e.Key)
				continue
			}
			if c.Stamp {
				pager.Include(&result.Stamp, e)
			}
			more, err := visit(*e)
			if err != nil {
				return stores.Scanned{}, err
			}
			c.Visited(e.Key, more)
		}
		if c.Done || !page.More {
			result.Resume = c.Resumption()
			return result, nil
		}
		// Ask for a whole page at least, or a small limit would take many requests to pass expired entries.
		pages, err := pager.Pages(ctx, []stores.Range{pageRequest(c, max(c.Limit, defaultPage))})
		if err != nil {
			return stores.Scanned{}, err
		}
		page = pages[0]
	}
}
