package json_test

import (
	"fmt"
	"math"

	"github.com/kvmap/kvmap/codec/json"
)

func Example() {
	type User struct {
		Name  string `kv:"name=name"`
		Hash  []byte `json:"-"`
		Score float64
		Notes string `kv:"-"`
	}
	payload, err := json.Codec{}.Marshal(&User{Name: "Ada", Hash: []byte{1, 2, 3}, Score: math.NaN(), Notes: "not stored"})
	fmt.Println(string(payload), err)
	// Output: {"name":"Ada","Hash":"AQID","Score":"NaN"} <nil>
}
