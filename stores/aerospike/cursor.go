package aerospike

import (
	"encoding/binary"
	"slices"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// partitions is how many every namespace has. A record's digest picks its partition.
const partitions = 4096

// cursor is a position in a scan, which takes the partitions in turn. The client's
// own cursor goes through all of them at once, and holds a digest for each.
type cursor struct {
	partition int
	after     []byte // a digest in the partition, or nil for its start
	width     int    // how many partitions are likely to fit a page
}

func parseCursor(resume []byte) (cursor, error) {
	if resume == nil {
		return cursor{width: partitions}, nil
	}
	if len(resume) != len(Digest{})+2 {
		return cursor{}, errs.New(stores.ErrInvalid, "the position to resume from is not one that a scan of Aerospike gave")
	}
	key := layout{}.digestKey("", nil, Digest(resume))
	width := int(binary.BigEndian.Uint16(resume[len(Digest{}):]))
	return cursor{partition: key.PartitionId(), after: key.Digest(), width: max(width, 1)}, nil
}

func (c cursor) resumeAfter(key *as.Key) []byte {
	return binary.BigEndian.AppendUint16(slices.Clone(key.Digest()), uint16(c.width))
}

func (c cursor) ended() bool { return c.partition >= partitions }

func (c cursor) filter(width int) *as.PartitionFilter {
	return &as.PartitionFilter{Begin: c.partition, Count: min(width, partitions-c.partition), Digest: c.after}
}

// advance returns the records of a page that follow c without a gap, and the
// position after them. Of a page that is not whole, that is its first partition.
func (c cursor) advance(p page) ([]scanned, cursor) {
	if p.whole {
		next := cursor{partition: c.partition + c.width, width: c.width}
		if p.light {
			next.width = min(2*c.width, partitions)
		}
		return p.records, next
	}
	first := 0
	reached := map[int]bool{}
	for _, r := range p.records {
		reached[r.key.PartitionId()] = true
		if r.key.PartitionId() == c.partition {
			first = first + 1
			c.after = r.key.Digest()
		}
	}
	c.width = max(len(reached)/2, 1)
	return p.records[:first], c
}
