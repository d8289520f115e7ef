package plan

import (
	"bytes"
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

// AppendLenient is Append with a choice. If lenient, it writes nil for a value in an
// interface that Append would refuse, since a plugin codec has its own way to store it.
func (n *Node) AppendLenient(dst []byte, p mem.Pointer, lenient bool) ([]byte, error) {
	e := encoder{limit: len(dst) + doc.MaxSize, lenient: lenient}
	dst, err := e.value(dst, n, p)
	if err != nil {
		return nil, err
	}
	if len(dst) > e.limit {
		return nil, doc.ErrTooBig
	}
	return dst, nil
}

// encoder is passed by value, so that it stays in registers and each level of nesting
// has its own depth.
type encoder struct {
	limit   int // on the length of the output
	depth   int32
	lenient bool
}

// value appends the value at p, whose plan is n.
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
		mask := uint64(math.MaxUint64) >> (64 - 8*n.size) // undoes loadInt's sign extension
		return msgp.AppendUint64(dst, uint64(loadInt(p, n.size))&mask), nil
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
		return n.appendMarshaled(dst, p)
	case converted:
		return e.converted(dst, n, p)
	case shape.Any:
		return e.dynamic(dst, *mem.As[any](p))
	case shape.Opaque:
		return msgp.AppendNil(dst), nil
	}
	return e.container(dst, n, p)
}

// loadInt reads the signed integer of size bytes at p.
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
	if data == nil {
		return msgp.AppendNil(dst), nil
	}
	if size > e.limit-len(dst) {
		return nil, doc.ErrTooBig
	}
	return msgp.AppendBytes(dst, mem.Bytes(data, size)), nil
}

// pointer writes the target itself, or nil. Nothing stored marks the pointer.
func (e encoder) pointer(dst []byte, n *Node, target mem.Pointer) ([]byte, error) {
	if target == nil {
		return msgp.AppendNil(dst), nil
	}
	start := len(dst)
	dst, err := e.value(dst, n.elem, target)
	if err != nil {
		return nil, err
	}
	if !e.lenient && msgp.IsNil(dst[start:]) {
		return nil, errs.New(errs.ErrInvalid, "a pointer to a nil or unset %s would come back as a nil pointer", n.elem.Shape.Go)
	}
	return dst, nil
}

// enter returns the encoder for one level deeper. It also checks the size so far: a
// value with many pointers to the same parts can be far larger stored than in memory.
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

// container writes a struct, a map or a list.
func (e encoder) container(dst []byte, n *Node, p mem.Pointer) ([]byte, error) {
	if n.kind != shape.Struct && n.Shape.Len == 0 && *mem.As[mem.Pointer](p) == nil { // a nil slice or map
		return msgp.AppendNil(dst), nil
	}
	e, err := e.enter(dst)
	if err != nil {
		return nil, err
	}
	switch n.kind {
	case shape.Struct:
		if n.equality.Exists() && !e.lenient {
			return e.checkedStruct(dst, n, p)
		}
		return e.structValue(dst, n, p)
	case shape.Map:
		return e.mapValue(dst, n, p)
	}
	first, count := n.elements(p)
	if count > e.limit-len(dst) {
		return nil, doc.ErrTooBig
	}
	dst = msgp.AppendArrayHeader(dst, uint32(count))
	for i := range count {
		if dst, err = e.value(dst, n.elem, n.elem.at(first, i)); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// structValue leaves out the fields that are promoted through a nil pointer.
func (e encoder) structValue(dst []byte, n *Node, p mem.Pointer) (_ []byte, err error) {
	count := len(n.Fields)
	for _, f := range n.Fields {
		if f.via != nil && f.address(p) == nil {
			count--
		}
	}
	dst = msgp.AppendMapHeader(dst, uint32(count))
	for _, f := range n.Fields {
		field := f.address(p)
		if field == nil {
			continue
		}
		dst = append(dst, f.encodedName...)
		if dst, err = e.value(dst, f.Node, field); err != nil {
			return nil, errs.InField(f.GoName, err)
		}
	}
	return dst, nil
}

// mapValue writes the entries in the order of their bytes, so that equal maps have
// equal payloads. It encodes them into dst in any order, and then sorts a copy.
func (e encoder) mapValue(dst []byte, n *Node, p mem.Pointer) (_ []byte, err error) {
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
	dst = doc.AppendSorted(dst[:start], pairs)
	if (n.key.kind == converted || n.key.kind.Marshals()) && repeatsKey(pairs) {
		return nil, errs.New(errs.ErrInvalid, "two keys of the map have the same stored form, so one would be lost")
	}
	return dst, nil
}

// repeatsKey reports whether two of a map's sorted entries begin with the same key.
func repeatsKey(pairs [][]byte) bool {
	for i := 1; i < len(pairs); i++ {
		key, _, _ := doc.Split(pairs[i]) // it was just encoded
		if bytes.HasPrefix(pairs[i-1], key) {
			return true
		}
	}
	return false
}
