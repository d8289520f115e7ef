package plan

import (
	"math"
	"reflect"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// Append appends the value at p in msgpack.
func (n *Node) Append(dst []byte, p mem.Pointer) ([]byte, error) {
	return n.AppendLenient(dst, p, false)
}

// AppendLenient is Append, and if lenient writes nil for whatever an interface
// holds that Append refuses. A plugin codec has its own way to store that.
func (n *Node) AppendLenient(dst []byte, p mem.Pointer, lenient bool) ([]byte, error) {
	e := encoder{limit: len(dst) + doc.MaxSize, lenient: lenient}
	dst, err := e.value(dst, n, p)
	if err == nil && len(dst) > e.limit {
		return nil, doc.ErrTooBig
	}
	return dst, err
}

// Lossy reports whether AppendLenient can leave out a part of a value.
func (n *Node) Lossy() bool {
	return n.reaches(map[*Node]bool{}, func(n *Node) bool { return n.kind >= shape.Any })
}

type encoder struct {
	limit   int // on the length of the output
	depth   int32
	lenient bool
}

func (e encoder) value(dst []byte, n *Node, p mem.Pointer) ([]byte, error) {
	switch n.kind {
	case shape.String:
		s := *mem.As[string](p)
		if len(s) > e.limit-len(dst) {
			return nil, doc.ErrTooBig
		}
		return msgp.AppendString(dst, s), nil
	case shape.Int8, shape.Int16, shape.Int32, shape.Int64:
		return msgp.AppendInt64(dst, loadInt(p, n.size)), nil
	case shape.Uint8, shape.Uint16, shape.Uint32, shape.Uint64:
		return msgp.AppendUint64(dst, uint64(loadInt(p, n.size))&(math.MaxUint64>>(64-8*n.size))), nil
	case shape.Bool:
		return msgp.AppendBool(dst, *mem.As[bool](p)), nil
	case shape.Float32:
		return msgp.AppendFloat32(dst, *mem.As[float32](p)), nil
	case shape.Float64:
		return msgp.AppendFloat64(dst, *mem.As[float64](p)), nil
	case shape.Time:
		return doc.AppendTime(dst, *mem.As[time.Time](p)), nil
	case shape.Bytes:
		return e.bytes(dst, n, p)
	case shape.Pointer:
		return e.pointer(dst, n, *mem.As[mem.Pointer](p))
	case shape.Binary, shape.Text, shape.JSON:
		return n.appendOwn(dst, p)
	case shape.Any:
		return e.dynamic(dst, *mem.As[any](p))
	case shape.Opaque:
		return msgp.AppendNil(dst), nil
	}
	return e.container(dst, n, p)
}

func loadInt(p mem.Pointer, size uintptr) int64 {
	switch size {
	case 8:
		return *mem.As[int64](p)
	case 4:
		return int64(*mem.As[int32](p))
	case 2:
		return int64(*mem.As[int16](p))
	}
	return int64(*mem.As[int8](p))
}

func (e encoder) bytes(dst []byte, n *Node, p mem.Pointer) ([]byte, error) {
	data, size := n.elements(p)
	switch {
	case data == nil:
		return msgp.AppendNil(dst), nil
	case size > e.limit-len(dst):
		return nil, doc.ErrTooBig
	}
	return msgp.AppendBytes(dst, mem.Bytes(data, size)), nil
}

func (e encoder) pointer(dst []byte, n *Node, target mem.Pointer) ([]byte, error) {
	if target == nil {
		return msgp.AppendNil(dst), nil
	}
	start := len(dst)
	dst, err := e.value(dst, n.elem, target)
	if err == nil && !e.lenient && msgp.IsNil(dst[start:]) {
		return nil, errs.New(errs.ErrInvalid, "a pointer to a nil or unset %s would come back as a nil pointer", n.elem.Shape.Go)
	}
	return dst, err
}

// enter goes one level deeper. It checks the size there too, since values that
// share their parts can be far larger stored than in memory.
func (e encoder) enter(dst []byte) (encoder, error) {
	e.depth++
	if e.depth > doc.MaxDepth {
		return e, doc.ErrTooDeep
	}
	if len(dst) > e.limit {
		return e, doc.ErrTooBig
	}
	return e, nil
}

func (e encoder) container(dst []byte, n *Node, p mem.Pointer) ([]byte, error) {
	if n.kind != shape.Struct && n.Shape.Len == 0 && *mem.As[mem.Pointer](p) == nil { // a nil slice or map
		return msgp.AppendNil(dst), nil
	}
	e, err := e.enter(dst)
	switch {
	case err != nil:
		return nil, err
	case n.kind == shape.Struct:
		return e.structure(dst, n, p)
	case n.kind == shape.Map:
		return e.mapping(dst, n, p)
	}
	first, count := n.elements(p)
	if count > e.limit-len(dst) {
		return nil, doc.ErrTooBig
	}
	dst = msgp.AppendArrayHeader(dst, uint32(count))
	for i := 0; i < count && err == nil; i++ {
		dst, err = e.value(dst, n.elem, n.elem.at(first, i))
	}
	return dst, err
}

// structure leaves out the fields of a nil embedded pointer.
func (e encoder) structure(dst []byte, n *Node, p mem.Pointer) (_ []byte, err error) {
	count := len(n.Fields)
	for _, f := range n.Fields {
		if f.via != nil && f.in(p) == nil {
			count--
		}
	}
	dst = msgp.AppendMapHeader(dst, uint32(count))
	for _, f := range n.Fields {
		if field := f.in(p); field != nil {
			if dst, err = e.value(append(dst, f.header...), f.Node, field); err != nil {
				return nil, errs.InField(f.GoName, err)
			}
		}
	}
	return dst, nil
}

func (e encoder) mapping(dst []byte, n *Node, p mem.Pointer) (_ []byte, err error) {
	m := mem.Value(n.Shape.Go, p)
	key := reflect.New(n.key.Shape.Go)
	elem := reflect.New(n.elem.Shape.Go)
	start := len(dst)
	ends := make([]int, 0, m.Len())
	for entries := m.MapRange(); entries.Next(); {
		key.Elem().SetIterKey(entries)
		elem.Elem().SetIterValue(entries)
		if dst, err = e.value(dst, n.key, key.UnsafePointer()); err != nil {
			return nil, err
		}
		if dst, err = e.value(dst, n.elem, elem.UnsafePointer()); err != nil {
			return nil, err
		}
		ends = append(ends, len(dst)-start)
	}
	unsorted := append([]byte(nil), dst[start:]...)
	pairs := make([][]byte, len(ends))
	from := 0
	for i, end := range ends {
		pairs[i] = unsorted[from:end]
		from = end
	}
	return doc.AppendSorted(dst[:start], pairs), nil
}
