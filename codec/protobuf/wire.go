package protobuf

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// entry is one tag of the wire format, and its value.
type entry struct {
	number protowire.Number
	typ    protowire.Type
	bits   uint64 // the value, if it is a number
	data   []byte // the value otherwise; it points into the payload
}

// nextEntry reads the first entry of b.
func nextEntry(b []byte) (e entry, rest []byte, err error) {
	var n int
	e.number, e.typ, n = protowire.ConsumeTag(b)
	if n < 0 {
		return e, nil, doc.Malformed(protowire.ParseError(n))
	}
	b = b[n:]
	switch e.typ {
	case protowire.BytesType:
		e.data, n = protowire.ConsumeBytes(b)
	case protowire.VarintType, protowire.Fixed32Type, protowire.Fixed64Type:
		e.bits, n = readBits(e.typ, b)
	case protowire.StartGroupType:
		e.data, n = protowire.ConsumeGroup(e.number, b)
	default:
		n = protowire.ConsumeFieldValue(e.number, e.typ, b) // says what is wrong
	}
	if n < 0 {
		return e, nil, doc.Malformed(protowire.ParseError(n))
	}
	if e.number > protowire.MaxValidNumber {
		return e, nil, doc.Malformed(errFieldNumber)
	}
	return e, b[n:], nil
}

var errFieldNumber = errors.New("invalid field number")

// checkWireFormat returns an error unless b is a sequence of whole entries.
func checkWireFormat(b []byte) (err error) {
	for len(b) > 0 {
		if _, b, err = nextEntry(b); err != nil {
			return err
		}
	}
	return nil
}

// fieldRun is consecutive entries of one field, with their tags.
type fieldRun struct {
	field   int // its index among the message's fields; their number if it is unknown
	entries []byte
}

// splitByField appends one run for each field that a payload has, in the order of
// fields, with the unknown ones last. The wire format allows any order, and repeats.
// The usual payload has neither, and is split without copying.
func splitByField(runs []fieldRun, fields []*shape.Field, payload []byte) ([]fieldRun, error) {
	index := 0
	runStart := payload
	oneofRuns := 0
	ordered := true
	for len(payload) > 0 {
		e, rest, err := nextEntry(payload)
		if err != nil {
			return nil, err
		}
		previous := index
		index = fieldIndex(fields, e, index)
		if index != previous || len(runs) == 0 {
			runs = append(runs, fieldRun{field: index})
			runStart = payload
			ordered = ordered && index >= previous
			if index < len(fields) && fields[index].Oneof != "" {
				oneofRuns++
			}
		}
		runs[len(runs)-1].entries = runStart[:len(runStart)-len(rest)]
		payload = rest
	}
	if oneofRuns > 1 {
		runs = dropOverriddenOneofs(runs, fields)
	}
	if !ordered {
		runs = sortAndJoin(runs)
	}
	return runs, nil
}

// fieldIndex returns the index of e's field, or len(fields) if it is unknown. It starts
// its search at from, since entries usually come in order. As in protobuf itself, a
// value of the wrong wire type is an unknown field.
func fieldIndex(fields []*shape.Field, e entry, from int) int {
	for range fields {
		if from >= len(fields) {
			from = 0
		}
		if f := fields[from]; f.Number == int32(e.number) {
			if e.typ == wireType(f.Type) || e.typ == protowire.BytesType && packable(f.Type) {
				return from
			}
			break
		}
		from++
	}
	return len(fields)
}

// packable reports whether t is a list whose elements may share one entry.
func packable(t *shape.Type) bool { return t.Kind == shape.List && isNumber(wireType(t)) }

// dropOverriddenOneofs drops each run of a oneof's member that is followed by a run of
// another member, since setting one member clears the others.
func dropOverriddenOneofs(runs []fieldRun, fields []*shape.Field) []fieldRun {
	const overridden = -1      // all earlier runs of the oneof are dropped
	chosen := map[string]int{} // the last member of each oneof
	kept := len(runs)
	for _, r := range slices.Backward(runs) {
		if r.field < len(fields) && fields[r.field].Oneof != "" {
			oneof := fields[r.field].Oneof
			if last, seen := chosen[oneof]; seen && last != r.field {
				chosen[oneof] = overridden
				continue
			}
			chosen[oneof] = r.field
		}
		kept--
		runs[kept] = r
	}
	return runs[kept:]
}

// sortAndJoin sorts runs, and joins those of each field.
func sortAndJoin(runs []fieldRun) []fieldRun {
	slices.SortStableFunc(runs, func(a, b fieldRun) int { return a.field - b.field })
	joined := runs[:0]
	for _, r := range runs {
		if n := len(joined); n > 0 && joined[n-1].field == r.field {
			joined[n-1].entries = append(joined[n-1].entries, r.entries...)
		} else {
			joined = append(joined, fieldRun{r.field, slices.Clip(r.entries)}) // so that append cannot write to the payload
		}
	}
	return joined
}
