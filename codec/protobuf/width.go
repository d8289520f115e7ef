package protobuf

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// checkWidths returns ErrSchema for a number that the library has silently cut
// to 32 bits, as it does where a newer program has widened the field. The
// library must have accepted the payload.
func checkWidths(fields []*shape.Field, payload []byte) error {
	for place := 0; len(payload) > 0; {
		e, rest, err := nextEntry(payload)
		payload = rest
		if err != nil {
			return err
		}
		if e.bits < 1<<31 && len(e.data) < longVarint {
			continue
		}
		place = placeOf(fields, e, place)
		if place < len(fields) {
			if err := checkWidth(fields[place].Type.Element(), e); err != nil {
				return errs.InField(fields[place].GoName, err)
			}
		}
	}
	return nil
}

// longVarint is the fewest bytes in which a varint passes 31 bits.
const longVarint = 5

func checkWidth(t *shape.Type, e entry) (err error) {
	switch {
	case t.Kind == shape.Struct:
		return checkWidths(t.Fields, e.data)
	case t.Kind == shape.Map:
		return checkWidths([]*shape.Field{{Number: keyField, GoName: "key", Type: t.Key}, {Number: valueField, GoName: "value", Type: t.Elem}}, e.data)
	case t.Kind != shape.Int32 && t.Kind != shape.Uint32 || wireType(t) != protowire.VarintType:
		return nil
	}
	var room [9]byte
	_, err = appendNumber(room[:0], t, e.bits)
	for packed := e.data; len(packed) > 0 && err == nil; {
		bits, n := protowire.ConsumeVarint(packed)
		if n < 0 {
			return doc.Malformed(protowire.ParseError(n))
		}
		_, err = appendNumber(room[:0], t, bits)
		packed = packed[n:]
	}
	return err
}
