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

// Decoder reads documents into Go values. The values never point into the document,
// so it may be the store's own memory. The zero Decoder is ready for use, by one
// goroutine at a time.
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
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return errs.New(errs.ErrCorrupt, "the payload is malformed: bytes follow the value")
	}
	return nil
}

// value decodes the value at the start of b into p, and returns what follows it. The
// common scalars are handled right here, since a call for each would slow every read.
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
		if unused := 64 - 8*n.size; v<<unused>>unused != v { // v needs more than n.size bytes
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

// storeInt writes the low size bytes of v to the integer at p, signed or not.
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

// composite is value for the kinds that can be nil or hold other values.
func (d *Decoder) composite(n *Node, p mem.Pointer, b []byte) (rest []byte, err error) {
	if n.kind == converted {
		return d.converted(n, p, b)
	}
	if msgp.IsNil(b) && n.Shape.Nullable() {
		return b[1:], nil
	}
	switch n.kind {
	case shape.Bytes:
		return d.bytes(n, p, b)
	case shape.Pointer:
		target := d.newValue(n.elem)
		*mem.As[mem.Pointer](p) = target
		return d.value(n.elem, target, b)
	case shape.Binary, shape.Text, shape.JSON:
		return n.decodeMarshaled(p, b)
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
		rest, err = d.structValue(n, p, b)
	case shape.List:
		rest, err = d.list(n, p, b)
	default:
		rest, err = d.mapValue(n, p, b)
	}
	d.depth--
	return rest, err
}

func (d *Decoder) bytes(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
	v, rest, err := msgp.ReadBytesZC(b)
	arrayLen := n.Shape.Len
	if err != nil || arrayLen > 0 && arrayLen != len(v) {
		return nil, doc.Mismatch(b, n.Shape)
	}
	switch {
	case arrayLen > 0:
		copy(mem.Bytes(p, arrayLen), v)
	case len(v) == 0:
		*mem.As[[]byte](p) = []byte{}
	default:
		*mem.As[[]byte](p) = d.clone(v)
	}
	return rest, nil
}

// structValue leaves zero the fields that the document lacks.
func (d *Decoder) structValue(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
	count, b, err := doc.MapHeader(b)
	if err != nil {
		return nil, err
	}
	// Fields nearly always come in the order that they are declared in, so each is
	// first compared with the one after the last, and only then looked up.
	next := 0
	for range count {
		if next < len(n.Fields) && n.Fields[next].expectedName.IsAt(b, 0) {
			b = b[n.Fields[next].expectedName.Len():]
		} else {
			if next, b, err = n.lookUpField(b); err != nil {
				return nil, err
			}
			if next == len(n.Fields) {
				continue // an unknown field
			}
		}
		f := n.Fields[next]
		field := mem.Add(p, f.offset)
		if f.via != nil {
			field = f.addressOrCreate(p)
		}
		if b, err = d.value(f.Node, field, b); err != nil {
			return nil, errs.InField(f.GoName, err)
		}
		next++
	}
	return b, nil
}

// setName sets the stored name, in the forms that the encoder and the decoder use.
func (f *Field) setName(name string) {
	f.name = name
	f.encodedName = msgp.AppendString(nil, name)
	f.expectedName = doc.NewFieldName(name)
}

// lookUpField reads a field's name and returns its index in n.Fields. For an unknown
// field it skips the value too, and returns len(n.Fields).
func (n *Node) lookUpField(b []byte) (index int, rest []byte, err error) {
	name, rest, err := doc.Name(b)
	if err != nil {
		return 0, nil, err
	}
	if index, known := n.byName[string(name)]; known {
		return index, rest, nil
	}
	if _, rest, err = doc.Split(rest); err != nil {
		return 0, nil, err
	}
	return len(n.Fields), rest, nil
}

func (d *Decoder) list(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
	count, rest, err := doc.ListHeader(b)
	if err != nil || n.Shape.Len > 0 && n.Shape.Len != count {
		return nil, doc.Mismatch(b, n.Shape.Go)
	}
	first := p
	if n.Shape.Len == 0 {
		first = d.makeSlice(n, p, count)
	}
	for i := range count {
		if rest, err = d.value(n.elem, n.elem.at(first, i), rest); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// mapValue decodes every entry into the same key and element, which the map copies.
// They are zeroed in between, since decoding needs a zero value.
func (d *Decoder) mapValue(n *Node, p mem.Pointer, b []byte) ([]byte, error) {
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
