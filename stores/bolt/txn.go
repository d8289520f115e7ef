package bolt

import (
	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt/internal/pages"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// txn is an [embedded.Txn] on a bbolt write transaction.
type txn struct {
	cursor
	checker *pages.WriteChecker
	changed bool // so there is something to commit
	// scattered holds the spaces with a write far from their end.
	scattered map[string]bool
}

func (t *txn) Apply(writes []*stores.Write) error {
	size := 0
	for _, w := range writes {
		size += expiry.StoredSize(w.Value, w.Expires)
	}
	values := make([]byte, 0, size) // bbolt keeps them until the commit
	var space string
	var bucket *bbolt.Bucket
	for i, w := range writes {
		var err error
		if w.Delete && !t.useSpace(w.Space) {
			continue
		}
		if w.Space != space {
			space = w.Space
			bucket, err = t.bucketFor(w)
			if err != nil {
				return err
			}
			t.checker.BeforeWrites(bucket, writes[i:])
		}
		if w.Delete {
			err = bucket.Delete(w.Key)
		} else {
			start := len(values)
			values = expiry.Append(values, w.Value, w.Expires)
			err = bucket.Put(w.Key, values[start:])
		}
		if err != nil {
			return pages.Damaged(err.Error()) // the batch was admitted, so the fault is the file's
		}
		t.changed = true
	}
	return nil
}

// bucketFor returns the bucket for a batch's first write in a space, and creates it if need be.
// It has pages left nearly full where keys ascend, since none will be put between them.
func (t *txn) bucketFor(first *stores.Write) (*bbolt.Bucket, error) {
	if !t.useSpace(first.Space) {
		if err := createSpace(t.tx, first.Space); err != nil {
			return nil, pages.Damaged(err.Error())
		}
		t.forgetSpace(first.Space)
		t.useSpace(first.Space)
	}
	bucket := t.entries.Bucket()
	bucket.FillPercent = 0.95
	if t.scattered[first.Space] || !t.nearEnd(first.Key) {
		if t.scattered == nil {
			t.scattered = map[string]bool{}
		}
		t.scattered[first.Space] = true
		bucket.FillPercent = bbolt.DefaultFillPercent
	}
	return bucket, nil
}

// nearEnd reports whether key sorts among the last few of the current space, or after them.
// The slack is for concurrent writers, whose ascending keys arrive a little out of order.
func (t *txn) nearEnd(key []byte) bool {
	const slack = 64
	k, _ := t.entries.Seek(key)
	for n := 0; k != nil && n < slack; n++ {
		k, _ = t.entries.Next()
	}
	return k == nil
}

func (t *txn) Drop(spaces ...string) error {
	for _, space := range spaces {
		if !t.useSpace(space) {
			continue
		}
		t.checker.BeforeDrop(t.entries.Bucket())
		if err := t.tx.DeleteBucket([]byte(space)); err != nil {
			return pages.Damaged(err.Error())
		}
		t.forgetSpace(space)
		t.changed = true
	}
	return nil
}
