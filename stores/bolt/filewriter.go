package bolt

import (
	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores/bolt/internal/memtable"
	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
)

// fileWriter puts a table's writes in one bbolt transaction.
type fileWriter struct {
	tx      *bbolt.Tx
	checker *pages.WriteChecker
	// hasNewCommits says that the log lacks some of the writes, so reads must not see them before the sync.
	hasNewCommits bool
	// maxBytes, unless it is 0, is about how much the transaction may hold in memory.
	maxBytes int64
	putBytes int64
}

// unwritten is the part of a table that is not in the file yet.
type unwritten struct {
	table  *memtable.Table
	spaces []string          // those with writes left
	next   memtable.Iterator // in the first of those
	done   int               // counts the writes passed
}

func newUnwritten(table *memtable.Table) *unwritten {
	u := &unwritten{table: table}
	u.startAt(table.Spaces())
	return u
}

func (u *unwritten) startAt(spaces []string) {
	u.spaces = spaces
	if len(spaces) > 0 {
		u.next.Seek(spaces[0], nil, nil, false, u.table)
	}
}

func (u *unwritten) isEmpty() bool { return len(u.spaces) == 0 }

// writeTable puts a table's writes in the file, in steps of one transaction. The last
// step also puts the marker, and each of the others is followed by a call of afterStep.
func (f *file) writeTable(table *memtable.Table, m marker, afterStep func(progress float64)) error {
	rest := newUnwritten(table)
	for {
		err := f.update(func(w *fileWriter) error {
			w.maxBytes = limits.Step
			if err := w.write(rest); err != nil {
				return err
			}
			if !rest.isEmpty() {
				return notePartly(w.tx, m.Sequence)
			}
			return putMarker(w.tx, m)
		})
		if err != nil || rest.isEmpty() {
			return err
		}
		afterStep(float64(rest.done) / float64(table.Writes()))
	}
}

// write takes writes from u until there are no more, or the transaction is full.
func (w *fileWriter) write(u *unwritten) error {
	for !u.isEmpty() && !w.isFull() {
		if err := w.writeSpace(u); err != nil {
			return pages.Damaged(err.Error()) // the writes were admitted, so the fault is the file's
		}
		if u.next.Key == nil {
			u.startAt(u.spaces[1:])
		}
	}
	return nil
}

// isFull counts the pages that bbolt has read to change them, and the bytes that it was given.
func (w *fileWriter) isFull() bool {
	if w.maxBytes == 0 {
		return false
	}
	stats := w.tx.Stats()
	return w.putBytes+stats.GetNodeCount()*pageSize >= w.maxBytes
}

// stride is how many writes are made between two looks at where they go and at the transaction's size.
const stride = 128

// writeSpace is write for the space that u is in.
func (w *fileWriter) writeSpace(u *unwritten) error {
	bucket, err := w.bucketFor(u)
	if bucket == nil {
		return err
	}
	leaves := w.checker.ForBucket(bucket)
	ascending := 0 // the strides that began with a put at the end of the space, less those with a put elsewhere
	for u.next.Key != nil {
		switch {
		case len(u.next.Stored) == 0: // a log loses as many entries at its start as it gains at its end
		case nearEnd(bucket, u.next.Key):
			ascending++
		default:
			ascending--
		}
		if err := w.writeStride(u, bucket, leaves); err != nil {
			return err
		}
		if w.isFull() {
			break
		}
	}
	if ascending > 0 {
		bucket.FillPercent = 0.95 // no key will be put between these
	}
	return nil
}

// bucketFor returns the bucket of the space that u is in, which it creates for the first put.
// Until then it passes over deletes, so it returns nil if there are only those.
func (w *fileWriter) bucketFor(u *unwritten) (*bbolt.Bucket, error) {
	if bucket := w.tx.Bucket([]byte(u.spaces[0])); bucket != nil {
		return bucket, nil
	}
	for ; u.next.Key != nil; u.next.Next() {
		if len(u.next.Stored) > 0 {
			return createSpace(w.tx, u.spaces[0])
		}
	}
	return nil, nil
}

func (w *fileWriter) writeStride(u *unwritten, bucket *bbolt.Bucket, leaves *pages.BucketChecker) error {
	const maxStrideBytes = 1 << 20
	limit := w.putBytes + maxStrideBytes
	for n := 0; n < stride && u.next.Key != nil && w.putBytes < limit; n++ {
		key := u.next.Key
		stored := u.next.Stored
		leaves.BeforeWrite(key, len(stored) == 0)
		if err := putOrDelete(bucket, key, stored); err != nil {
			return err
		}
		w.putBytes += int64(len(key) + len(stored))
		u.done++
		u.next.Next()
	}
	return nil
}

func putOrDelete(bucket *bbolt.Bucket, key, stored []byte) error {
	if len(stored) == 0 {
		return bucket.Delete(key)
	}
	return bucket.Put(key, stored)
}

// nearEnd reports whether key sorts among the last few of a bucket, or after them.
// The slack is for concurrent writers, whose ascending keys arrive a little out of order.
func nearEnd(bucket *bbolt.Bucket, key []byte) bool {
	const slack = 64
	entries := bucket.Cursor()
	k, _ := entries.Seek(key)
	for n := 0; k != nil && n < slack; n++ {
		k, _ = entries.Next()
	}
	return k == nil
}

// drop removes a space, if it has a bucket.
func (w *fileWriter) drop(space string) error {
	bucket := w.tx.Bucket([]byte(space))
	if bucket == nil {
		return nil
	}
	w.checker.BeforeDrop(bucket)
	if err := w.tx.DeleteBucket([]byte(space)); err != nil {
		return pages.Damaged(err.Error())
	}
	return nil
}
