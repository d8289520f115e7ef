// Package msgpack is the default codec.
//
// A struct is a map from its stored field names to values, which any msgpack
// library reads. Only kv tags count; msgpack and json tags are ignored. Package
// mapper imports this package, so a program need not.
package msgpack

import (
	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
)

func init() { codec.Register(Codec{}) }

// Codec gives the payloads that records have in the store.
type Codec struct{}

// Name returns "msgpack".
func (Codec) Name() string { return record.Msgpack }

// Marshal encodes a value, or what a pointer points to. It refuses one that
// would not come back equal.
func (Codec) Marshal(v any) ([]byte, error) {
	n, p, err := plan.Source(v)
	if err != nil {
		return nil, err
	}
	return n.Append(nil, p)
}

// Unmarshal replaces what v points to.
func (Codec) Unmarshal(data []byte, v any) error {
	return plan.Unmarshal(v, func(n *plan.Node, p mem.Pointer) error {
		return new(plan.Decoder).Decode(n, p, data)
	})
}
