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
	bits   uint64 // of a number
	data   []byte // of anything else
}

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

// wellFormed returns why b is not a list of entries, or nil.
func wellFormed(b []byte) (err error) {
	for len(b) > 0 && err == nil {
		_, b, err = nextEntry(b)
	}
	return err
}

// run is entries of one field that follow each other, with their tags.
type run struct {
	field   int // its place; past the last field if it is unknown
	entries []byte
}

// split appends one run for each field that a message has set, in the order of
// fields. The wire format allows any order, and repeats.
func split(runs []run, fields []*shape.Field, payload []byte) ([]run, error) {
	place := 0
	start := payload
	choices := 0
	ordered := true
	for len(payload) > 0 {
		e, rest, err := nextEntry(payload)
		if err != nil {
			return nil, err
		}
		last := place
		place = placeOf(fields, e, place)
		if place != last || len(runs) == 0 {
			runs = append(runs, run{field: place})
			start = payload
			ordered = ordered && place >= last
			if place < len(fields) && fields[place].Oneof != "" {
				choices++
			}
		}
		runs[len(runs)-1].entries = start[:len(start)-len(rest)]
		payload = rest
	}
	if choices > 1 {
		runs = lastChoices(runs, fields)
	}
	if !ordered {
		runs = gather(runs)
	}
	return runs, nil
}

// placeOf finds the field of e, which is usually at from or soon after. As in
// protobuf itself, a value of the wrong wire type is an unknown field.
func placeOf(fields []*shape.Field, e entry, from int) int {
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

func packable(t *shape.Type) bool { return t.Kind == shape.List && isNumber(wireType(t)) }

// lastChoices drops the members of a oneof that another member follows.
func lastChoices(runs []run, fields []*shape.Field) []run {
	chosen := map[string]int{}
	kept := len(runs)
	for _, r := range slices.Backward(runs) {
		if r.field < len(fields) && fields[r.field].Oneof != "" {
			oneof := fields[r.field].Oneof
			if last, seen := chosen[oneof]; seen && last != r.field {
				chosen[oneof] = -1 // this one cleared all before it
				continue
			}
			chosen[oneof] = r.field
		}
		kept--
		runs[kept] = r
	}
	return runs[kept:]
}

// gather sorts runs, and joins those of each field.
func gather(runs []run) []run {
	slices.SortStableFunc(runs, func(a, b run) int { return a.field - b.field })
	joined := runs[:0]
	for _, r := range runs {
		if n := len(joined); n > 0 && joined[n-1].field == r.field {
			joined[n-1].entries = append(joined[n-1].entries, r.entries...)
		} else {
			joined = append(joined, run{r.field, slices.Clip(r.entries)}) // so that append copies the payload
		}
	}
	return joined
}
