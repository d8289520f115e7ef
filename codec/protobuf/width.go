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
	index := 0
	for len(payload) > 0 {
		e, rest, err := nextEntry(payload)
		if err != nil {
			return err
		}
		payload = rest
		if e.bits < 1<<31 && len(e.data) < longVarint {
			continue // too small to be such a number, or to contain one
		}
		index = fieldIndex(fields, e, index)
		if index == len(fields) {
			continue
		}
		if err := checkWidth(fields[index].Type.Element(), e); err != nil {
			return errs.InField(fields[index].GoName, err)
		}
	}
	return nil
}

// longVarint is the fewest bytes in which a varint passes 31 bits.
const longVarint = 5

// checkWidth checks one entry, whose values have the type t.
func checkWidth(t *shape.Type, e entry) error {
	switch {
	case t.Kind == shape.Struct:
		return checkWidths(t.Fields, e.data)
	case t.Kind == shape.Map:
		fields := []*shape.Field{
			{Number: keyField, GoName: "key", Type: t.Key},
			{Number: valueField, GoName: "value", Type: t.Elem},
		}
		return checkWidths(fields, e.data)
	case t.Kind != shape.Int32 && t.Kind != shape.Uint32 || wireType(t) != protowire.VarintType:
		return nil
	}
	// appendNumber is called only for its check of the range.
	var discard [9]byte
	if _, err := appendNumber(discard[:0], t, e.bits); err != nil {
		return err
	}
	packed := e.data
	for len(packed) > 0 {
		bits, n := protowire.ConsumeVarint(packed)
		if n < 0 {
			return doc.Malformed(protowire.ParseError(n))
		}
		if _, err := appendNumber(discard[:0], t, bits); err != nil {
			return err
		}
		packed = packed[n:]
	}
	return nil
}
