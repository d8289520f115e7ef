package check_test

import (
	"fmt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
)

// table is an engine with one space and no expiry.
type table map[string]string

func (t table) Lookup(_ string, key []byte) (stores.Entry, bool, error) {
	value, found := t[string(key)]
	return stores.Entry{Key: key, Value: []byte(value)}, found, nil
}

func (t table) RangeStamp(_ string, start, end []byte) (stores.Stamp, error) {
	var stamp stores.Stamp
	for key, value := range t {
		if stores.Within([]byte(key), start, end) {
			check.Include(&stamp, &stores.Entry{Key: []byte(key), Value: []byte(value)})
		}
	}
	return stamp, nil
}

func ExampleAll() {
	users := table{"ada": "Prague"}
	read := stores.Entry{Key: []byte("ada"), Value: []byte("Prague")}
	checks := []stores.Check{
		{Kind: stores.Absent, Space: "users", Key: []byte("kim")},
		{Kind: stores.Unchanged, Space: "users", Key: read.Key, Stamp: check.Stamp(&read)},
	}
	fmt.Println(check.All(users, checks))

	users["ada"] = "London"
	fmt.Println(check.All(users, checks))
	// Output:
	// <nil>
	// check 1 of the commit failed
}

// The stamp of a range notices a key that is added inside it, and no other.
func ExampleInclude() {
	users := table{"ada": "Prague"}
	var stamp stores.Stamp
	check.Include(&stamp, &stores.Entry{Key: []byte("ada"), Value: []byte("Prague")})
	checks := []stores.Check{{Kind: stores.RangeUnchanged, Space: "users", Key: []byte("a"), End: []byte("c"), Stamp: stamp}}

	users["kim"] = "Seoul"
	fmt.Println(check.All(users, checks))
	users["bob"] = "Oslo"
	fmt.Println(check.All(users, checks))
	// Output:
	// <nil>
	// check 0 of the commit failed
}
