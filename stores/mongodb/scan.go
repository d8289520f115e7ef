package mongodb

import (
	"context"
	"slices"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// maxScanRanges is the most ranges in one request. The planner gives up on an $or with many more.
const maxScanRanges = 128

var idDescending = bsoncore.NewDocumentBuilder().AppendInt32(layout.FieldID, -1).Build()

func (r *reader) Scan(
	ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	return remote.Scan(ctx, r, ranges, visit)
}

// Include implements [remote.Pager].
func (r *reader) Include(stamp *stores.Stamp, e *stores.Entry) {
	layout.Include(stamp, e.Key, layout.RevisionOf(e.Stamp))
}

// interval is the _ids from low up to high.
type interval struct{ low, high string }

// intervalOf returns the _ids of a range. It is empty if no entry can be in the range.
func intervalOf(r *stores.Range) interval {
	start, end := r.Bounds()
	low, high := layout.Bounds(r.Space, start, end)
	if low >= high || !stores.ValidSpace(r.Space) {
		return interval{}
	}
	return interval{low, high}
}

func (v interval) empty() bool { return v.low == v.high }

func (v interval) has(id []byte) bool { return v.low <= string(id) && string(id) < v.high }

func (v interval) appendCondition(doc []byte) []byte {
	start, doc := bsoncore.AppendDocumentElementStart(doc, layout.FieldID)
	doc = bsoncore.AppendStringElement(doc, "$gte", v.low)
	return layout.End(bsoncore.AppendStringElement(doc, "$lt", v.high), start)
}

// Pages implements [remote.Pager], with one walk of the _id index over all the ranges that
// share a request. The walk may end before it has reached them all. The first has its page even then.
func (r *reader) Pages(ctx context.Context, ranges []stores.Range) ([]remote.Page, error) {
	intervals, limit := shareRequest(ranges)
	if intervals[0].empty() {
		return make([]remote.Page, 1), nil
	}
	batch, err := r.find(ctx, r.scanCommand(intervals, ranges[0].Reverse), limit)
	if err != nil {
		return nil, err
	}

	pages := make([]remote.Page, len(intervals))
	var keys []byte
	current, documents, expiring := 0, 0, false
	for _, value := range layout.Elements(batch) {
		doc, err := layout.Parse(value.Data)
		if err != nil {
			return nil, err
		}
		for current < len(intervals)-1 && !intervals[current].has(doc.ID) {
			current++
		}
		start := len(keys)
		if _, keys, err = layout.SplitID(keys, doc.ID); err != nil {
			return nil, err
		}
		pages[current].Entries = append(pages[current].Entries, stores.Entry{
			Key: slices.Clip(keys[start:]), Value: doc.Value, Expires: doc.Expires, Stamp: doc.Revision.Stamp(),
		})
		documents++
		expiring = expiring || doc.Expires != 0
	}
	if documents == limit || mayBeCut(batch) {
		pages = pages[:current+1]
		pages[current].More = true
	}
	if !expiring {
		return pages, nil
	}
	now, err := r.now(ctx)
	for i := range pages {
		pages[i].Now = now
	}
	return pages, err
}

// shareRequest returns the intervals of the first ranges that follow each other in one direction,
// and how many documents to ask for.
func shareRequest(ranges []stores.Range) (intervals []interval, limit int) {
	first := &ranges[0]
	last := intervalOf(first)
	intervals = append(intervals, last)
	limit = first.Limit
	for i := 1; i < min(len(ranges), maxScanRanges); i++ {
		next := intervalOf(&ranges[i])
		follows := next.low >= last.high
		if first.Reverse {
			follows = next.high <= last.low
		}
		if next.empty() || !follows || ranges[i].Reverse != first.Reverse {
			break
		}
		last = next
		intervals = append(intervals, next)
		// A range with a small limit may have many entries, which would use up the others' share.
		limit = max(limit, ranges[i].Limit, i+1)
	}
	return intervals, limit
}

func (r *reader) scanCommand(intervals []interval, reverse bool) []byte {
	filter, command := bsoncore.AppendDocumentElementStart(r.command("find", 128*len(intervals)), "filter")
	list, command := bsoncore.AppendArrayElementStart(command, "$or")
	for i, v := range intervals {
		var start int32
		start, command = bsoncore.AppendDocumentElementStart(command, strconv.Itoa(i))
		command = layout.End(v.appendCondition(command), start)
	}
	command = layout.End(layout.End(command, list), filter)
	command = bsoncore.AppendDocumentElement(command, "hint", idAscending)
	if reverse {
		return bsoncore.AppendDocumentElement(command, "sort", idDescending)
	}
	return bsoncore.AppendDocumentElement(command, "sort", idAscending)
}
