package codec_test

import (
	"encoding/xml"
	"fmt"

	"github.com/kvmap/kvmap/codec"
)

type xmlCodec struct{}

func (xmlCodec) Name() string                       { return "xml" }
func (xmlCodec) Marshal(v any) ([]byte, error)      { return xml.Marshal(v) }
func (xmlCodec) Unmarshal(data []byte, v any) error { return xml.Unmarshal(data, v) }

func init() { codec.Register(xmlCodec{}) }

// Once a codec is registered, an entity can name it.
func Example() {
	type Note struct {
		_  struct{} `kv:"entity=notes,codec=xml"`
		ID int64    `kv:"key"`
	}
	c, _ := codec.Lookup("xml")
	payload, err := c.Marshal(&Note{ID: 7})
	fmt.Println(string(payload), err)
	// Output: <Note><ID>7</ID></Note> <nil>
}
