package pebble

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

// prefixTable gives each space the prefix of its keys: a positive number, as a varint.
// No prefix begins another, and the zero byte begins the keys of the table
// itself. A snapshot shares the map, so the writer changes only a copy.
type prefixTable map[string][]byte

// prefixKey returns the key under which a space's prefix is stored.
func prefixKey(space string) []byte { return append([]byte{0}, space...) }

func loadPrefixes(db *pebble.DB) (prefixTable, error) {
	iter, err := db.NewIter(&pebble.IterOptions{UpperBound: []byte{1}})
	if err != nil {
		return nil, err
	}
	table := prefixTable{}
	for iter.First(); iter.Valid(); iter.Next() {
		table[string(iter.Key()[1:])] = bytes.Clone(iter.Value())
	}
	if err := iter.Close(); err != nil {
		return nil, explain(err)
	}
	return table, nil
}

// unused returns a prefix for a new space. It may be that of a dropped one, whose keys are all deleted.
func (t prefixTable) unused() []byte {
	var highest uint64
	for _, prefix := range t {
		n, _ := binary.Uvarint(prefix)
		highest = max(highest, n)
	}
	return binary.AppendUvarint(nil, highest+1)
}

// appendPrefixEnd appends the first key after all that have the prefix. The last
// byte of a varint is below 0x80, so it does not overflow.
func appendPrefixEnd(dst, prefix []byte) []byte {
	dst = append(dst, prefix...)
	dst[len(dst)-1]++
	return dst
}
