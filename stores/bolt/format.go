package bolt

import (
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// markerBucket says that a file is kvmap's. Its sequence number is the version
// of the layout, which docs/format-stores.md specifies.
const (
	markerBucket  = "\x00kvmap"
	formatVersion = 1
)

// maxKey is the longest key that bbolt stores.
const maxKey = bbolt.MaxKeySize

// createSpace puts a checksum of the name in the bucket's sequence number. Without
// one, a flipped bit in the name would hide the whole space.
func createSpace(tx *bbolt.Tx, space string) error {
	b, err := tx.CreateBucket([]byte(space))
	if err != nil {
		return err
	}
	return b.SetSequence(uint64(crc32.ChecksumIEEE([]byte(space))))
}

// wellNamed accepts a bucket without a checksum, and leaves the mark to checkFormat.
func wellNamed(name []byte, sequence uint64) bool {
	return sequence == 0 || sequence == uint64(crc32.ChecksumIEEE(name)) || string(name) == markerBucket
}

// checkFormat accepts a file of kvmap's, and one that never had a commit.
func checkFormat(tx *bbolt.Tx) error {
	if marker := tx.Bucket([]byte(markerBucket)); marker != nil {
		if v := marker.Sequence(); v != formatVersion {
			return errs.New(stores.ErrUnsupported, "the file has format %d, and this program reads format %d: use a newer kvmap", v, formatVersion)
		}
	} else if tx.ID() > 1 {
		return errs.New(stores.ErrInvalid, "this is another application's bbolt file, or kvmap's mark in it is damaged: give kvmap a file of its own")
	}
	return nil
}

// mark claims a file without buckets.
func mark(db *bbolt.DB) error {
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
