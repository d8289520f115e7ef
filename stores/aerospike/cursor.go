package aerospike

import (
	"encoding/binary"
	"slices"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/stores"
)

// partitions is the number of partitions in every namespace. A record's digest picks its partition.
const partitions = 4096

// cursor is a position in a scan, which takes the partitions in order. The client's own cursor is
// too large to hand out: it goes through all partitions at once, and holds a digest for each.
type cursor struct {
	partition int
	after     []byte // a digest in the partition, or nil for its start
	width     int    // how many partitions are likely to fit a page
}

// parseCursor undoes resumeAfter. For nil it returns the start of a scan.
func parseCursor(resume []byte) (cursor, error) {
	if resume == nil {
		return cursor{width: partitions}, nil
	}
	if len(resume) != len(Digest{})+2 {
		return cursor{}, stores.Errorf(stores.ErrInvalid,
			"the position to resume from is not one that a scan of Aerospike gave")
	}
	key := layout{}.digestKey("", nil, Digest(resume))
	width := int(binary.BigEndian.Uint16(resume[len(Digest{}):]))
	return cursor{partition: key.PartitionId(), after: key.Digest(), width: max(width, 1)}, nil
}

// resumeAfter returns a [stores.Scanned.Resume]: the key's digest, and the width in two bytes.
func (c cursor) resumeAfter(key *as.Key) []byte {
	return binary.BigEndian.AppendUint16(slices.Clone(key.Digest()), uint16(c.width))
}

func (c cursor) ended() bool { return c.partition >= partitions }

// filter selects up to width partitions, from the cursor on.
func (c cursor) filter(width int) *as.PartitionFilter {
	return &as.PartitionFilter{Begin: c.partition, Count: min(width, partitions-c.partition), Digest: c.after}
}

// advance returns the records of a page that follow c without a gap, and the cursor after them. Of
// an incomplete page, those are only the records of its first partition. It also adjusts the width
// to the size of the page.
func (c cursor) advance(p page) ([]scannedRecord, cursor) {
	if p.complete {
		next := cursor{partition: c.partition + c.width, width: c.width}
		if p.sparse {
			next.width = min(2*c.width, partitions)
		}
		return p.records, next
	}
	inFirstPartition := 0
	reached := map[int]bool{}
	for _, r := range p.records {
		reached[r.key.PartitionId()] = true
		if r.key.PartitionId() == c.partition {
			inFirstPartition++
			c.after = r.key.Digest()
		}
	}
	c.width = max(len(reached)/2, 1)
	return p.records[:inFirstPartition], c
}
