package plan

import (
	"reflect"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// These are the nodes for the plain values of an interface, which are stored without the
// name of their type.
var (
	anyNode     = dynamicNode[any](shape.Any, nil, nil)
	boolNode    = dynamicNode[bool](shape.Bool, nil, nil)
	intNode     = dynamicNode[int](shape.Int64, nil, nil)
	floatNode   = dynamicNode[float64](shape.Float64, nil, nil)
	stringNode  = dynamicNode[string](shape.String, nil, nil)
	anyListNode = dynamicNode[[]any](shape.List, nil, anyNode)
	anyMapNode  = dynamicNode[map[string]any](shape.Map, stringNode, anyNode)
)

func dynamicNode[T any](kind shape.Kind, key, elem *Node) *Node {
	t := reflect.TypeFor[T]()
	return &Node{Shape: &shape.Type{Kind: kind, Go: t}, kind: kind, size: t.Size(), key: key, elem: elem}
}

// dynamic writes the value that an interface holds.
func (e encoder) dynamic(dst []byte, held any) ([]byte, error) {
	switch v := held.(type) {
	case nil:
		return msgp.AppendNil(dst), nil
	case bool:
		return msgp.AppendBool(dst, v), nil
	case int:
		return msgp.AppendInt(dst, v), nil
	case float64:
		return msgp.AppendFloat64(dst, v), nil
	case string:
		return e.value(dst, stringNode, mem.Of(&v))
	case []any:
		if v != nil {
			return e.value(dst, anyListNode, mem.Of(&v))
		}
	case map[string]any:
		if v != nil {
			return e.value(dst, anyMapNode, mem.Of(&v))
		}
	}
	return e.typed(dst, held)
}

// dynamic decodes into an interface, choosing the Go type by what is stored.
func (d *Decoder) dynamic(into *any, b []byte) (rest []byte, err error) {
	switch msgp.NextType(b) {
	case msgp.NilType:
		return b[1:], nil
	case msgp.BoolType:
		return decodeAs[bool](d, boolNode, into, b)
	case msgp.IntType, msgp.UintType:
		return decodeAs[int](d, intNode, into, b)
	case msgp.Float32Type, msgp.Float64Type:
		return decodeAs[float64](d, floatNode, into, b)
	case msgp.StrType:
		return decodeAs[string](d, stringNode, into, b)
	case msgp.ArrayType:
		if doc.IsTyped(b) {
			return d.typed(into, b)
		}
		return decodeAs[[]any](d, anyListNode, into, b)
	case msgp.MapType:
		return decodeAs[map[string]any](d, anyMapNode, into, b)
	}
	return nil, doc.Mismatch(b, shape.Any)
}

func decodeAs[T any](d *Decoder, n *Node, into *any, b []byte) ([]byte, error) {
	var v T
	rest, err := d.value(n, mem.Of(&v), b)
	if err != nil {
		return nil, err
	}
	*into = v
	return rest, nil
}
