package levelstore

import (
	"errors"

	"github.com/syndtr/goleveldb/leveldb"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// state is a [check.State]: the entries that have not expired, for the length of one call.
type state struct {
	db  *leveldb.DB
	now expiry.Clock
}

func (s *state) Lookup(space string, key []byte) (e stores.Entry, found bool, err error) {
	stored, err := s.db.Get(storedKey(space, key), nil)
	if errors.Is(err, leveldb.ErrNotFound) {
		return stores.Entry{}, false, nil
	}
	if err != nil {
		return stores.Entry{}, false, explain(err)
	}
	e, err = decode(key, stored)
	if err != nil {
		return stores.Entry{}, false, err
	}
	return e, !s.now.Passed(e.Expires), nil
}

func (s *state) RangeStamp(space string, start, end []byte) (stores.Stamp, error) {
	var stamp stores.Stamp
	err := walk(s.db, stores.Range{Space: space, Start: start, End: end}, func(e stores.Entry) bool {
		if !s.now.Passed(e.Expires) {
			check.Include(&stamp, &e)
		}
		return true
	})
	return stamp, err
}

// walk visits the entries between a range's bounds, expired or not, until visit returns
// false. An entry's bytes are valid only during its visit.
func walk(db *leveldb.DB, r stores.Range, visit func(stores.Entry) (more bool)) error {
	iter := db.NewIterator(storedRange(r.Space, r.Start, r.End), nil)
	defer iter.Release()
	first := iter.First
	next := iter.Next
	if r.Reverse {
		first = iter.Last
		next = iter.Prev
	}
	for more := first(); more; more = next() {
		e, err := decode(iter.Key()[len(r.Space)+1:], iter.Value())
		if err != nil {
			return err
		}
		if !visit(e) {
			break
		}
	}
	return explain(iter.Error())
}
