package pebble

import (
	"bytes"
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"
)

// spaces gives each space the prefix of its keys: a positive number, as a varint.
// No prefix begins another, and the zero byte begins the keys of the table
// itself. A snapshot shares the map, so the writer changes only a copy.
type spaces map[string][]byte

func tableKey(space string) []byte { return append([]byte{0}, space...) }

func loadSpaces(db *pebble.DB) (spaces, error) {
	iter, err := db.NewIter(&pebble.IterOptions{UpperBound: []byte{1}})
	if err != nil {
		return nil, err
	}
	table := spaces{}
	for iter.First(); iter.Valid(); iter.Next() {
		table[string(iter.Key()[1:])] = bytes.Clone(iter.Value())
	}
	return table, explain(iter.Close())
}

// unusedPrefix may return that of a dropped space, whose keys are all deleted.
func (s spaces) unusedPrefix() []byte {
	var highest uint64
	for _, prefix := range s {
		n, _ := binary.Uvarint(prefix)
		highest = max(highest, n)
	}
	return binary.AppendUvarint(nil, highest+1)
}

// appendLimit appends the first key after all that have the prefix. The last
// byte of a varint is below 0x80, so it does not overflow.
func appendLimit(dst, prefix []byte) []byte {
	dst = append(dst, prefix...)
	dst[len(dst)-1]++
	return dst
}
