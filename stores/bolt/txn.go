package bolt

import (
	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

type txn struct {
	cursor
	unchecked *unchecked
	changed   bool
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
		if w.Delete && !t.enter(w.Space) {
			continue
		}
		if w.Space != space {
			space = w.Space
			if bucket, err = t.bucketFor(w); err != nil {
				return err
			}
			t.unchecked.beforeWrites(bucket, writes[i:])
		}
		if w.Delete {
			err = bucket.Delete(w.Key)
		} else {
			start := len(values)
			values = expiry.Append(values, w.Value, w.Expires)
			err = bucket.Put(w.Key, values[start:])
		}
		if err != nil {
			return damaged(err)
		}
		t.changed = true
	}
	return nil
}

// bucketFor returns the bucket for a batch's first write in a space. Pages are
// left nearly full where keys ascend, since none will be put between them.
func (t *txn) bucketFor(first *stores.Write) (*bbolt.Bucket, error) {
	if !t.enter(first.Space) {
		if err := createSpace(t.tx, first.Space); err != nil {
			return nil, damaged(err)
		}
		t.forget(first.Space)
		t.enter(first.Space)
	}
	bucket := t.in.Bucket()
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

// nearEnd allows for concurrent writers, whose ascending keys arrive a little out of order.
func (t *txn) nearEnd(key []byte) bool {
	const slack = 64
	k, _ := t.in.Seek(key)
	for n := 0; k != nil && n < slack; n++ {
		k, _ = t.in.Next()
	}
	return k == nil
}

func (t *txn) Drop(spaces ...string) error {
	for _, space := range spaces {
		if !t.enter(space) {
			continue
		}
		t.unchecked.beforeWalk(t.in.Bucket())
		if err := t.tx.DeleteBucket([]byte(space)); err != nil {
			return damaged(err)
		}
		t.forget(space)
		t.changed = true
	}
	return nil
}
