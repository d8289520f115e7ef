// Package json is the codec for records that people or other programs read.
//
// A struct is an object keyed by its stored field names. Only kv tags count, so
// a field tagged json:"-" is stored. NaN, text that is not UTF-8 and other values
// that JSON lacks have forms of their own, and come back as they were. Package
// mapper imports this package, so a program need not.
package json

import (
	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
)

func init() { codec.Register(Codec{}) }

// Codec gives the payloads that records have in the store.
type Codec struct{}

// Name returns "json".
func (Codec) Name() string { return record.JSON }

// Marshal encodes a value, or what a pointer points to. It refuses one that
// would not come back equal.
func (Codec) Marshal(v any) ([]byte, error) {
	n, p, err := plan.Source(v)
	if err != nil {
		return nil, err
	}
	document, err := n.Append(nil, p)
	if err != nil {
		return nil, err
	}
	return jsondoc.Append(nil, n.Shape, document)
}

// Unmarshal replaces what v points to.
func (Codec) Unmarshal(data []byte, v any) error {
	return plan.Unmarshal(v, func(n *plan.Node, p mem.Pointer) error {
		document, err := jsondoc.Parse(make([]byte, 0, len(data)), n.Shape, data)
		if err != nil {
			return err
		}
		return new(plan.Decoder).Decode(n, p, document)
	})
}
