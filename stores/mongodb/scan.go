package mongodb

import (
	"context"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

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

func (v interval) overlaps(w interval) bool { return v.low < w.high && w.low < v.high }

func (v interval) has(id []byte) bool { return v.low <= string(id) && string(id) < v.high }

func (v interval) appendCondition(doc []byte) []byte {
	start, doc := bsoncore.AppendDocumentElementStart(doc, layout.FieldID)
	doc = bsoncore.AppendStringElement(doc, "$gte", v.low)
	return layout.End(bsoncore.AppendStringElement(doc, "$lt", v.high), start)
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
