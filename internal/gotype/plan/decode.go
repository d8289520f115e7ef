package plan

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/mem"
)

// Decoder reads documents into Go values, which share no memory with them.
// The zero Decoder is ready for use.
type Decoder struct {
	arena
	depth int
}

// Decode reads b, one whole value, into the zero value at p. Fields that n
// lacks are skipped.
func (d *Decoder) Decode(n *Node, p mem.Pointer, b []byte) error {
	d.begin(len(b))
	d.depth = 0
	rest, err := d.value(n, p, b)
	if err == nil && len(rest) > 0 {
		return errs.New(errs.ErrCorrupt, "the payload is malformed: bytes follow the value")
	}
	return err
}

// value reads the start of b and returns what follows.
func (d *Decoder) value(n *Node, p mem.Pointer, b []byte) (rest []byte, err error) {
	switch n.kind {
	case shape.String:
		v, after, short := doc.ShortString(b)
		rest = after
		if !short {
			v, rest, err = msgp.ReadStringZC(b)
		}
		if len(v) > 0 {
			*mem.As[string](p) = mem.String(d.clone(v))
		}
	case shape.Int8, shape.Int16, shape.Int32, shape.Int64:
		var v int64
		v, rest, err = msgp.ReadInt64Bytes(b)
		if unused := 64 - 8*n.size; v<<unused>>unused != v {
			return nil, doc.Mismatch(b, n.Shape.Go.Kind())
		}
		storeInt(p, n.size, v)
	case shape.Uint8, shape.Uint16, shape.Uint32, shape.Uint64:
		var v uint64
		v, rest, err = msgp.ReadUint64Bytes(b)
		if v>>(8*n.size) != 0 {
			return nil, doc.Mismatch(b, n.Shape.Go.Kind())
		}
		storeInt(p, n.size, int64(v))
	case shape.Bool:
		*mem.As[bool](p), rest, err = msgp.ReadBoolBytes(b)
	case shape.Float32:
		var v float64
		v, rest, err = msgp.ReadFloat64Bytes(b)
		if float64(float32(v)) != v && !math.IsNaN(v) {
			return nil, doc.Mismatch(b, n.kind)
		}
		*mem.As[float32](p) = float32(v)
	case shape.Float64:
		*mem.As[float64](p), rest, err = msgp.ReadFloat64Bytes(b)
	case shape.Time:
		*mem.As[time.Time](p), rest, err = doc.ReadTime(b)
	default:
		return d.composite(n, p, b)
	}
	if err != nil {
		return nil, doc.Mismatch(b, n.kind)
	}
	return rest, nil
}

func storeInt(p mem.Pointer, size uintptr, v int64) {
	switch size {
	case 8:
		*mem.As[int64](p) = v
	case 4:
		*mem.As[int32](p) = int32(v)
	case 2:
		*mem.As[int16](p) = int16(v)
	default:
		*mem.As[int8](p) = int8(v)
	}
}

func (d *Decoder) composite(n *Node, p mem.Pointer, b []byte) (rest []byte, err error) {
	if msgp.IsNil(b) && n.Shape.Nullable() {
		return b[1:], nil
	}
	switch n.kind {
	case shape.Bytes:
		return d.bytes(n, p, b)
	case shape.Pointer:
		target := d.one(n.elem)
		*mem.As[mem.Pointer](p) = target
		return d.value(n.elem, target, b)
	case shape.Binary, shape.Text, shape.JSON:
		return n.decodeOwn(p, b)
	case shape.Any:
		return d.dynamic(mem.As[any](p), b)
	case shape.Opaque:
		_, rest, err = doc.Split(b)
		return rest, err
	}
	d.depth++
	if d.depth > doc.MaxDepth {
		return nil, doc.ErrTooDeep
	}
	switch n.kind {
	case shape.Struct:
		rest, err = d.structure(n, p, b)
	case shape.List:
		rest, err = d.list(n, p, b)
	default:
		rest, err = d.mapping(n, p, b)
	}
	d.depth--
	return rest, err
}

func (d *Decoder) bytes(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
	v, rest, err := msgp.ReadBytesZC(b)
	switch size := n.Shape.Len; {
	case err != nil || size > 0 && size != len(v):
		return nil, doc.Mismatch(b, n.Shape)
	case size > 0:
		copy(mem.Bytes(p, size), v)
	case len(v) == 0:
		*mem.As[[]byte](p) = []byte{}
	default:
		*mem.As[[]byte](p) = d.clone(v)
	}
	return rest, nil
}

func (d *Decoder) structure(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
	count, b, err := doc.MapHeader(b)
	if err != nil {
		return nil, err
	}
	for next := 0; count > 0; count-- {
		// Fields nearly always come in the order that they are declared in.
		if next < len(n.Fields) && n.Fields[next].begins(b) {
			b = b[len(n.Fields[next].header):]
		} else if next, b, err = n.seek(b); err != nil {
			return nil, err
		} else if next == len(n.Fields) {
			continue
		}
		f := n.Fields[next]
		field := mem.Add(p, f.offset)
		if f.via != nil {
			field = f.create(p)
		}
		if b, err = d.value(f.Node, field, b); err != nil {
			return nil, errs.InField(f.GoName, err)
		}
		next++
	}
	return b, nil
}

// begins reports whether b begins with the field's name. Most names fit in the
// one word that it compares first.
func (f *Field) begins(b []byte) bool {
	if len(f.header) <= 8 && len(b) >= 8 {
		return binary.LittleEndian.Uint64(b)<<f.spare == f.word
	}
	return bytes.HasPrefix(b, f.header)
}

// setHeader prepares what begins compares with.
func (f *Field) setHeader() {
	var word [8]byte
	f.header = msgp.AppendString(nil, f.name)
	f.spare = uint8(64 - 8*copy(word[:], f.header))
	f.word = binary.LittleEndian.Uint64(word[:]) << f.spare
}

// seek reads a field's name and returns its place. For an unknown field it
// skips the value too, and returns the number of fields.
func (n *Node) seek(b []byte) (place int, rest []byte, err error) {
	name, rest, err := doc.Name(b)
	if err != nil {
		return 0, nil, err
	}
	place, known := n.byName[string(name)]
	if !known {
		place = len(n.Fields)
		_, rest, err = doc.Split(rest)
	}
	return place, rest, err
}

func (d *Decoder) list(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
	count, rest, err := doc.ListHeader(b)
	if err != nil || n.Shape.Len > 0 && n.Shape.Len != count {
		return nil, doc.Mismatch(b, n.Shape.Go)
	}
	first := p
	if n.Shape.Len == 0 {
		first = d.many(n, p, count)
	}
	for i := 0; i < count && err == nil; i++ {
		rest, err = d.value(n.elem, n.elem.at(first, i), rest)
	}
	return rest, err
}

func (d *Decoder) mapping(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
	count, b, err := doc.MapHeader(b)
	if err != nil {
		return nil, err
	}
	m := reflect.MakeMapWithSize(n.Shape.Go, count)
	key := reflect.New(n.key.Shape.Go)
	elem := reflect.New(n.elem.Shape.Go)
	for range count {
		if b, err = d.value(n.key, key.UnsafePointer(), b); err != nil {
			return nil, err
		}
		if b, err = d.value(n.elem, elem.UnsafePointer(), b); err != nil {
			return nil, err
		}
		m.SetMapIndex(key.Elem(), elem.Elem())
		key.Elem().SetZero()
		elem.Elem().SetZero()
	}
	mem.Value(n.Shape.Go, p).Set(m)
	return b, nil
}
