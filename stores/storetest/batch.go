package storetest

import (
	"fmt"

	"github.com/kvmap/kvmap/stores"
)

// Shorthands for the keys, writes and checks that the cases are written in.

func keyOf(space, key string) stores.Key { return stores.Key{Space: space, Bytes: []byte(key)} }

func put(space, key, value string) stores.Write { return putUntil(space, key, value, 0) }

func putUntil(space, key, value string, expires int64) stores.Write {
	return stores.Write{Space: space, Key: []byte(key), Value: []byte(value), Expires: expires}
}

func remove(space, key string) stores.Write {
	return stores.Write{Space: space, Key: []byte(key), Delete: true}
}

func absent(space, key string) stores.Check {
	return stores.Check{Kind: stores.Absent, Space: space, Key: []byte(key)}
}

func present(space, key string) stores.Check {
	return stores.Check{Kind: stores.Present, Space: space, Key: []byte(key)}
}

// when lists the checks of a commit, as in s.commit(when(absent(…)), put(…)).
func when(checks ...stores.Check) []stores.Check { return checks }

// numberedKey returns keys that sort in the order of their numbers.
func numberedKey(i int) string { return fmt.Sprintf("k%05d", i) }
