package lazy_test

import (
	"encoding/json"
	"fmt"

	"github.com/kvmap/kvmap/lazy"
)

// A field that is not loaded marshals as null, and nothing is fetched for it.
func Example() {
	type Address struct{ Street string }
	type User struct {
		AddressKeys []int64            `kv:"ref=addresses" json:"-"`
		Addresses   lazy.Many[Address] `kv:"join=AddressKeys"`
	}
	var ada User
	before, _ := json.Marshal(ada)
	ada.Addresses.Set([]*Address{{Street: "Na Kampě 1"}})
	after, _ := json.Marshal(ada)
	fmt.Printf("%s\n%s\n", before, after)
	// Output:
	// {"Addresses":null}
	// {"Addresses":[{"Street":"Na Kampě 1"}]}
}
