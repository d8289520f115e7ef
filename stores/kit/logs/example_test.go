package logs_test

import (
	"fmt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/logs"
)

// emptyStore stands for a driver's view of its engine during a commit.
type emptyStore struct{}

func (emptyStore) Lookup(string, []byte) (stores.Entry, bool, error) {
	return stores.Entry{}, false, nil
}

func ExampleWrites() {
	writes, err := logs.Writes(emptyStore{}, []stores.Append{
		{Log: "events", Value: []byte("AAAAAAAAfirst")},
		{Log: "events", Value: []byte("BBBBBBBBsecond")},
	})
	if err != nil {
		panic(err)
	}
	for _, w := range writes {
		fmt.Printf("%x: %q\n", w.Key, w.Value)
	}
	// Output:
	// 00000000000000000000000000000000: "AAAAAAAAfirst"
	// 00000000000000014141414141414141: "BBBBBBBBsecond"
	// ff: "\x00\x00\x00\x00\x00\x00\x00\x02BBBBBBBB"
}
