package expiry

import (
	"encoding/binary"
	"strings"
)

// IndexSpace names the space that lists another's entries by expiry. No caller
// can write to it, since a valid name has no blank.
func IndexSpace(space string) string { return " " + space }

// Indexed undoes IndexSpace, and reports false for any other name.
func Indexed(index string) (space string, ok bool) { return strings.CutPrefix(index, " ") }

// IndexKey returns an entry's key in the index. Times before 1970 count as one.
func IndexKey(expires int64, key []byte) []byte {
	expires = max(expires, 1)
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(key)), uint64(expires)), key...)
}

// SplitIndexKey undoes IndexKey. A damaged key gives a time long past.
func SplitIndexKey(indexKey []byte) (expires int64, key []byte) {
	if len(indexKey) < 8 {
		return 1, nil
	}
	return max(1, int64(binary.BigEndian.Uint64(indexKey))), indexKey[8:]
}
