package postgres

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/kvmap/kvmap/stores"
)

// A read computes its stamps here and a check has the server compute them again,
// so that a commit needs no read of its own. A stamp is the start of an entry's
// digest, or of the digest of a range's digests in the order of the scan.

// digestSQL and digest must give the same bytes for an entry.
const digestSQL = `sha256(int8send(expires) || int4send(length(key)) || key || value)`

func digest(e *stores.Entry) (sum [sha256.Size]byte) {
	var head [12]byte
	binary.BigEndian.PutUint64(head[:], uint64(e.Expires))
	binary.BigEndian.PutUint32(head[8:], uint32(len(e.Key)))
	h := sha256.New()
	h.Write(head[:])
	h.Write(e.Key)
	h.Write(e.Value)
	h.Sum(sum[:0])
	return sum
}

const entryStampSQL = `substr(` + digestSQL + `, 1, 16)`

func entryStamp(e *stores.Entry) stores.Stamp {
	sum := digest(e)
	return stores.Stamp(sum[:])
}

// rangeStampSQL returns an aggregate expression that computes the same stamp as rangeStamp.
func rangeStampSQL(reverse bool) string {
	return `substr(sha256(coalesce(string_agg(` + digestSQL + `, ''` + orderByKey(reverse) + `), '')), 1, 16)`
}

// rangeStamp accumulates the stamp of a range as its entries are scanned.
type rangeStamp struct{ digests hash.Hash }

func newRangeStamp() rangeStamp { return rangeStamp{sha256.New()} }

func (s rangeStamp) include(e *stores.Entry) {
	sum := digest(e)
	s.digests.Write(sum[:])
}

func (s rangeStamp) stamp() stores.Stamp { return stores.Stamp(s.digests.Sum(nil)) }
