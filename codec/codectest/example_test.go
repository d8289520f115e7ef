package codectest_test

import (
	"bytes"
	"encoding/gob"
	"fmt"

	"github.com/kvmap/kvmap/codec/codectest"
)

type gobCodec struct{}

func (gobCodec) Name() string { return "gob" }

func (gobCodec) Marshal(v any) ([]byte, error) {
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(v)
	return b.Bytes(), err
}

func (gobCodec) Unmarshal(data []byte, v any) error {
	return gob.NewDecoder(bytes.NewReader(data)).Decode(v)
}

func Example() {
	fmt.Println("conforms:", codectest.Check(gobCodec{}) == nil)
	fmt.Println("exact:", codectest.CheckExact(gobCodec{}) == nil) // gob turns a pointer to false into nil
	// Output:
	// conforms: true
	// exact: false
}
