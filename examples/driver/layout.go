package levelstore

import (
	"strings"

	"github.com/syndtr/goleveldb/leveldb/util"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// storedKey returns an entry's key in LevelDB: the space's name, a zero byte, and the key.
func storedKey(space string, key []byte) []byte {
	// Only writes have their names checked. A read of a name with a zero byte must find
	// nothing, so that byte becomes a blank, which no valid name has either.
	space = strings.ReplaceAll(space, "\x00", " ")
	return append([]byte(space+"\x00"), key...)
}

// storedRange returns the keys in LevelDB of a range, in which an empty end is no bound.
func storedRange(space string, start, end []byte) *util.Range {
	r := util.BytesPrefix(storedKey(space, nil))
	r.Start = storedKey(space, start)
	if len(end) > 0 {
		r.Limit = storedKey(space, end)
	}
	if !stores.Within(start, nil, end) { // LevelDB needs the start to come first
		r.Limit = r.Start
	}
	return r
}

// decode returns the entry for a key and its value in LevelDB, even if it has expired.
func decode(key, stored []byte) (stores.Entry, error) {
	value, expires, ok := expiry.Split(stored)
	if !ok {
		return stores.Entry{}, stores.Errorf(stores.ErrCorrupt, "an entry's expiry is damaged: restore the store from a backup")
	}
	return stores.Entry{Key: key, Value: value, Expires: expires}, nil
}
