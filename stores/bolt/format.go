package bolt

import (
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
)

// markerBucket says that a file is kvmap's. Its sequence number is the version
// of the layout, which docs/format-stores.md specifies.
const (
	markerBucket  = "\x00kvmap"
	formatVersion = 1
)

// createSpace puts a checksum of the name in the bucket's sequence number. Without
// one, a flipped bit in the name would hide the whole space.
func createSpace(tx *bbolt.Tx, space string) error {
	b, err := tx.CreateBucket([]byte(space))
	if err != nil {
		return err
	}
	return b.SetSequence(uint64(crc32.ChecksumIEEE([]byte(space))))
}

// validBucket reports whether a bucket's name has the checksum that createSpace gave it.
// It accepts a bucket without one, and leaves the marker to checkFormat.
func validBucket(name []byte, sequence uint64) bool {
	return sequence == 0 || sequence == uint64(crc32.ChecksumIEEE(name)) || string(name) == markerBucket
}

// checkFormat accepts a file of kvmap's, and one that never had a commit.
func checkFormat(tx *bbolt.Tx) error {
	marker := tx.Bucket([]byte(markerBucket))
	if marker == nil {
		if tx.ID() > 1 { // the ID that bbolt gives a new file
			return stores.Errorf(stores.ErrInvalid,
				"this is another application's bbolt file, or kvmap's mark in it is damaged: give kvmap a file of its own")
		}
		return nil
	}
	if version := marker.Sequence(); version != formatVersion {
		return stores.Errorf(stores.ErrUnsupported,
			"the file has format %d, and this program reads format %d: use a newer kvmap", version, formatVersion)
	}
	return nil
}

// writeMarker adds the marker to a file without buckets, and checks that of any other.
func writeMarker(db *bbolt.DB) error {
	tx, err := db.Begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after Commit it has nothing to do
	if name, _ := tx.Cursor().First(); name != nil {
		return checkFormat(tx) // another process may have set it up since it was inspected
	}
	marker, err := tx.CreateBucket([]byte(markerBucket))
	if err != nil {
		return err
	}
	if err := marker.SetSequence(formatVersion); err != nil {
		return err
	}
	return (&engine{db: db}).commit(tx)
}
