package mongodb

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

const (
	// maxSharedRanges is the most ranges in one request.
	maxSharedRanges = 128
	// maxParallelPages is how many requests of one scan are under way at once.
	maxParallelPages = 8
	// maxPageBytes is the size of the replies held at which a scan reads no further ahead.
	maxPageBytes = 8 << 20
)

// pageRead is the read of one range's page.
type pageRead struct {
	ids   interval
	limit int
	page  remote.Page
	bytes int
	done  bool
}

// Pages implements [remote.Pager]. One walk of the _id index covers the ranges that share a
// request. If it uses up its limit before it has reached them all, the others get a request each.
func (r *reader) Pages(ctx context.Context, ranges []stores.Range) ([]remote.Page, error) {
	reads := shareRequest(ranges)
	reverse := ranges[0].Reverse
	if err := r.walk(ctx, unfinished(reads), reverse); err != nil {
		return nil, err
	}
	for wave := range slices.Chunk(unfinished(reads), maxParallelPages) {
		if reads[0].done && bytesHeld(reads) > maxPageBytes {
			break
		}
		group, ctx := errgroup.WithContext(ctx)
		for _, read := range wave {
			group.Go(func() error { return r.walk(ctx, []*pageRead{read}, reverse) })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	pages := make([]remote.Page, 0, len(reads))
	for i := 0; i < len(reads) && reads[i].done; i++ {
		pages = append(pages, reads[i].page)
	}
	return pages, nil
}

// shareRequest returns the reads of the first ranges that have one direction and do not overlap.
func shareRequest(ranges []stores.Range) []pageRead {
	reads := make([]pageRead, 0, min(len(ranges), maxSharedRanges))
	for i := range cap(reads) {
		ids := intervalOf(&ranges[i])
		overlaps := slices.ContainsFunc(reads, func(read pageRead) bool { return read.ids.overlaps(ids) })
		if overlaps || ranges[i].Reverse != ranges[0].Reverse {
			break
		}
		reads = append(reads, pageRead{ids: ids, limit: ranges[i].Limit, done: ids.empty()})
	}
	return reads
}

func unfinished(reads []pageRead) (left []*pageRead) {
	for i := range reads {
		if !reads[i].done {
			left = append(left, &reads[i])
		}
	}
	return left
}

func bytesHeld(reads []pageRead) (n int) {
	for i := range reads {
		n += reads[i].bytes
	}
	return n
}

// walk makes one request, which finishes at least one of the reads.
func (r *reader) walk(ctx context.Context, reads []*pageRead, reverse bool) error {
	if len(reads) == 0 {
		return nil
	}
	slices.SortFunc(reads, func(a, b *pageRead) int { return strings.Compare(a.ids.low, b.ids.low) })
	if reverse {
		slices.Reverse(reads)
	}
	intervals := make([]interval, len(reads))
	limit := 0
	for i, read := range reads {
		intervals[i] = read.ids
		limit = min(limit+read.limit, remote.MaxPage)
	}
	batch, err := r.find(ctx, r.scanCommand(intervals, reverse), limit)
	if err != nil {
		return err
	}
	walked, err := distribute(batch, reads)
	if err != nil {
		return err
	}
	if walked.documents == limit || mayBeCut(batch) {
		reads = reads[:walked.last+1]
		reads[walked.last].page.More = true
	}
	for _, read := range reads {
		read.done = true
		if !walked.expiring {
			continue
		}
		if read.page.Now, err = r.now(ctx); err != nil {
			return err
		}
	}
	return nil
}

// distribution says what a batch had.
type distribution struct {
	documents int
	last      int  // the index of the read that got the last document
	expiring  bool // some entry has an expiry
}

// distribute adds each document of a batch to the page of its read. The reads are in the batch's order.
func distribute(batch []byte, reads []*pageRead) (d distribution, err error) {
	var keys []byte
	for _, value := range layout.Elements(batch) {
		doc, err := layout.Parse(value.Data)
		if err != nil {
			return d, err
		}
		for d.last < len(reads)-1 && !reads[d.last].ids.has(doc.ID) {
			d.last++
		}
		start := len(keys)
		if _, keys, err = layout.SplitID(keys, doc.ID); err != nil {
			return d, err
		}
		read := reads[d.last]
		read.page.Entries = append(read.page.Entries, stores.Entry{
			Key: slices.Clip(keys[start:]), Value: doc.Value, Expires: doc.Expires, Stamp: doc.Revision.Stamp(),
		})
		read.bytes += len(value.Data)
		d.documents++
		d.expiring = d.expiring || doc.Expires != 0
	}
	return d, nil
}
