package msgpack_test

import (
	"fmt"

	"github.com/kvmap/kvmap/codec/msgpack"
)

func Example() {
	type Wide struct{ Age int }
	type Narrow struct{ Age int8 }

	payload, err := msgpack.Codec{}.Marshal(&Wide{Age: 300})
	fmt.Printf("% x %v\n", payload, err)
	fmt.Println(msgpack.Codec{}.Unmarshal(payload, new(Narrow)))
	// Output:
	// 81 a3 41 67 65 d1 01 2c <nil>
	// field Age: stored 300 does not fit int8
}
