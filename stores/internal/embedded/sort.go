package embedded

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// sorted orders writes by space and key, which every engine takes much faster.
func sorted(writes []stores.Write) []*stores.Write {
	const few = 8
	result := make([]*stores.Write, 0, len(writes))
	for i := range writes {
		result = append(result, &writes[i])
	}
	if len(writes) <= few {
		slices.SortFunc(result, compareWrites)
		return result
	}
	if slices.IsSortedFunc(result, compareWrites) {
		return result
	}
	result = result[:0]
	// Many writes sort faster space by space, and by the first bytes of their keys.
	bySpace := make(map[string][]sortKey, few)
	for i := range writes {
		w := &writes[i]
		var head [8]byte
		copy(head[:], w.Key)
		bySpace[w.Space] = append(bySpace[w.Space], sortKey{head: binary.BigEndian.Uint64(head[:]), index: i})
	}
	for _, space := range slices.Sorted(maps.Keys(bySpace)) {
		keys := bySpace[space]
		slices.SortFunc(keys, func(a, b sortKey) int {
			if a.head != b.head {
				return cmp.Compare(a.head, b.head)
			}
			return bytes.Compare(writes[a.index].Key, writes[b.index].Key)
		})
		for _, k := range keys {
			result = append(result, &writes[k.index])
		}
	}
	return result
}

func compareWrites(a, b *stores.Write) int {
	return cmp.Or(strings.Compare(a.Space, b.Space), bytes.Compare(a.Key, b.Key))
}

// merged returns the writes of two sorted lists, in order.
func merged(a, b []*stores.Write) []*stores.Write {
	result := make([]*stores.Write, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if compareWrites(b[0], a[0]) < 0 {
			a, b = b, a
		}
		result = append(result, a[0])
		a = a[1:]
	}
	result = append(result, a...)
	return append(result, b...)
}

// sortKey decides most comparisons without following a pointer.
type sortKey struct {
	head  uint64 // the key's first bytes
	index int    // in the writes
}
