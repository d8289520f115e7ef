package adminclient

import (
	"sync"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/stores"
)

// maxReadAhead is how many stopped scans keep the rest of their page.
const maxReadAhead = 8

// readAhead keeps what the scans of a snapshot have fetched and not visited. A query reads in
// chunks of a few hundred entries, each of which would take a round trip. The zero value is ready to use.
type readAhead struct {
	mu    sync.Mutex
	pages map[scanPosition]sizedPage
}

// scanPosition is a range, with the place from which it goes on.
type scanPosition struct {
	space, start, end, resume string
	reverse                   bool
}

func positionOf(r stores.Range) scanPosition {
	return scanPosition{space: r.Space, start: string(r.Start), end: string(r.End), resume: string(r.Resume), reverse: r.Reverse}
}

// keep saves the rest of a page, for a scan of r.
func (ra *readAhead) keep(r stores.Range, rest sizedPage) {
	ra.mu.Lock()
	defer ra.mu.Unlock()
	if ra.pages == nil || len(ra.pages) >= maxReadAhead {
		ra.pages = map[scanPosition]sizedPage{}
	}
	ra.pages[positionOf(r)] = rest
}

// take returns the page that was kept for a scan of r, if there is one.
func (ra *readAhead) take(r stores.Range) (sizedPage, bool) {
	ra.mu.Lock()
	defer ra.mu.Unlock()
	position := positionOf(r)
	page, kept := ra.pages[position]
	delete(ra.pages, position)
	return page, kept
}

// sizedPage is a page with the size that was asked for.
type sizedPage struct {
	adminwire.Page
	size int
	// resumed says that an earlier scan has left the page, so the range is likely to be read on past any limit.
	resumed bool
}
