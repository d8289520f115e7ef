package bolt

import (
	"encoding/binary"
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
	"github.com/kvmap/kvmap/stores/bolt/internal/wal"
)

// markerBucket says that a file is kvmap's. Its sequence number is the version
// of the layout, which docs/format-stores.md specifies.
const (
	markerBucket = "\x00kvmap"
	// formatWhole is a file that holds everything, and formatNeedsLog one that does not. A release
	// that has no log refuses the second, which it would otherwise open as an older state.
	formatWhole    = 1
	formatNeedsLog = 2
	// positionKey, in that bucket, says how far the file has come with its latest log.
	positionKey = "log"
)

// marker is the contents of markerBucket.
type marker struct {
	needsLog bool
	// Position is that up to which the file has all of its latest log's commits.
	wal.Position
	// partlyTo is the last commit that a checkpoint has begun to put in the file. A log that
	// ended before it would leave some commits half applied.
	partlyTo uint64
}

// createSpace puts a checksum of the name in the bucket's sequence number. Without
// one, a flipped bit in the name would hide the whole space.
func createSpace(tx *bbolt.Tx, space string) (*bbolt.Bucket, error) {
	b, err := tx.CreateBucket([]byte(space))
	if err != nil {
		return nil, err
	}
	return b, b.SetSequence(uint64(crc32.ChecksumIEEE([]byte(space))))
}

// validBucket reports whether a bucket's name has the checksum that createSpace gave it.
// It accepts a bucket without one, and leaves the marker to readMarker.
func validBucket(name []byte, sequence uint64) bool {
	return sequence == 0 || isOwnBucket(name, sequence)
}

func isOwnBucket(name []byte, sequence uint64) bool {
	return sequence == uint64(crc32.ChecksumIEEE(name)) || string(name) == markerBucket
}

var errForeign = stores.Errorf(stores.ErrInvalid, "this is another application's bbolt file, or kvmap's mark in it is damaged: "+
	"give kvmap a file of its own, and move the data to it as docs/moving.md shows")

// isForeign reports whether a file's list of buckets is whole, and has none of kvmap's. An
// inspection would take the sequences and nested buckets of such a file for damage.
func isForeign(f *file) bool {
	var buckets, own int
	count := func(name []byte, sequence uint64) {
		buckets++
		if isOwnBucket(name, sequence) {
			own++
		}
	}
	err := recoverDamage(func() error {
		return f.db.View(func(tx *bbolt.Tx) error { return pages.ListBuckets(f.pages, tx, count) })
	})
	return err == nil && buckets > 0 && own == 0
}

// readMarker accepts a file of kvmap's, and one that never had a commit.
func readMarker(tx *bbolt.Tx) (marker, error) {
	bucket := tx.Bucket([]byte(markerBucket))
	if bucket == nil {
		if tx.ID() > 1 { // the ID that bbolt gives a new file
			return marker{}, errForeign
		}
		return marker{}, nil
	}
	version := bucket.Sequence()
	if version != formatWhole && version != formatNeedsLog {
		return marker{}, stores.Errorf(stores.ErrUnsupported,
			"the file has format %d, and this program reads formats up to %d: use a newer kvmap", version, formatNeedsLog)
	}
	m := parsePosition(bucket.Get([]byte(positionKey)))
	m.needsLog = version == formatNeedsLog
	if m.needsLog && m.Log == 0 {
		return marker{}, pages.Damaged("it needs a log, and does not say which")
	}
	return m, nil
}

// parsePosition returns the zero marker for a value that is missing or damaged.
func parsePosition(value []byte) marker {
	const size = 3 * 8
	if len(value) != size+4 || binary.BigEndian.Uint32(value[size:]) != crc32.ChecksumIEEE(value[:size]) {
		return marker{}
	}
	return marker{
		Position: wal.Position{Log: wal.ID(binary.BigEndian.Uint64(value)), Sequence: binary.BigEndian.Uint64(value[8:])},
		partlyTo: binary.BigEndian.Uint64(value[16:]),
	}
}

func putMarker(tx *bbolt.Tx, m marker) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(markerBucket))
	if err != nil {
		return err
	}
	version := uint64(formatWhole)
	if m.needsLog {
		version = formatNeedsLog
	}
	if err := bucket.SetSequence(version); err != nil {
		return err
	}
	if m.Log == 0 {
		return nil
	}
	value := binary.BigEndian.AppendUint64(nil, uint64(m.Log))
	value = binary.BigEndian.AppendUint64(value, m.Sequence)
	value = binary.BigEndian.AppendUint64(value, m.partlyTo)
	value = binary.BigEndian.AppendUint32(value, crc32.ChecksumIEEE(value))
	return bucket.Put([]byte(positionKey), value)
}

// notePartly records that the file has some of the writes of the commits up to sequence.
func notePartly(tx *bbolt.Tx, sequence uint64) error {
	m, err := readMarker(tx)
	if err != nil {
		return err
	}
	m.partlyTo = sequence
	return putMarker(tx, m)
}
