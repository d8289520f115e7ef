package changes

import (
	"encoding/binary"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// total identifies a set of commits, by their number and the XOR of their IDs.
type total struct{ commits, digest int64 }

func (t total) with(c commit) total { return total{t.commits + 1, t.digest ^ c.id} }

func (t total) without(c commit) total { return total{t.commits - 1, t.digest ^ c.id} }

// position is a place in a log. The zero value is before the first entry.
type position struct {
	// total is of the commits that are wholly before the position.
	total
	// floor is a cluster time at or before every later commit: the latest floor of the earlier ones.
	floor bson.Timestamp
	// Within a commit, next is its ID and skip is how many of its entries are before the position.
	next int64
	skip uint32
}

const (
	positionSize       = 3 * 8
	positionWithinSize = positionSize + 8 + 4
)

func (p position) after(c commit) position {
	return position{total: p.with(c), floor: later(p.floor, c.floor)}
}

func (p position) encode() []byte {
	if p.commits == 0 && p.skip == 0 {
		return nil
	}
	b := make([]byte, 0, positionWithinSize)
	b = binary.BigEndian.AppendUint64(b, uint64(p.commits))
	b = binary.BigEndian.AppendUint64(b, uint64(p.digest))
	b = binary.BigEndian.AppendUint64(b, ordinal(p.floor))
	if p.skip == 0 {
		return b
	}
	b = binary.BigEndian.AppendUint64(b, uint64(p.next))
	return binary.BigEndian.AppendUint32(b, p.skip)
}

func decodePosition(b []byte) (p position, ok bool) {
	if len(b) != positionSize && len(b) != positionWithinSize {
		return position{}, len(b) == 0
	}
	p.commits = int64(binary.BigEndian.Uint64(b))
	p.digest = int64(binary.BigEndian.Uint64(b[8:]))
	p.floor = timestampOf(binary.BigEndian.Uint64(b[16:]))
	if len(b) == positionWithinSize {
		p.next = int64(binary.BigEndian.Uint64(b[24:]))
		p.skip = binary.BigEndian.Uint32(b[32:])
	}
	return p, p.commits >= 0
}

// commit is what a head says of the last commit that updated it.
type commit struct {
	id int64
	// floor is a cluster time that the writer knew before it committed.
	floor bson.Timestamp
	// time is the commit timestamp. It comes from the change stream, and is not stored.
	time bson.Timestamp
}

// encode returns one value, so that an update's event has all of it, whichever part has changed.
func (c commit) encode() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(c.id)), ordinal(c.floor))
}

func decodeCommit(b []byte) (c commit, ok bool) {
	if len(b) != 2*8 {
		return commit{}, false
	}
	return commit{id: int64(binary.BigEndian.Uint64(b)), floor: timestampOf(binary.BigEndian.Uint64(b[8:]))}, true
}
