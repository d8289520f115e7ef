package codectest

import (
	"bytes"
	"errors"
	"time"

	"github.com/kvmap/kvmap/codec"
)

// exact are the rules that CheckExact adds.
var exact = []rule{
	{"nil lists and maps", roundTripsExactly(&entity{})},
	{"empty lists and maps", roundTripsExactly(&entity{Data: []byte{}, Parts: []part{}, Counts: map[string]int{}})},
	{"a pointer to false", roundTripsExactly(holding(new(false)))},
	{"a pointer to a zero struct", roundTripsExactly(&entity{Work: &part{}})},
	{"a nil element", roundTripsOrRefuses(holding([]*part{nil, {}}), strict)},
	{"a time's offset", roundTripsExactly(holding([]time.Time{time.Unix(1, 0).UTC(), time.Unix(1, 0).In(india)}))},
	{"an offset with seconds", roundTripsOrRefuses(holding(time.Unix(1, 0).In(time.FixedZone("", 3464))), strict)},
	{"an integer in an interface", roundTripsOrRefuses(holding[any](int64(1<<53+1)), strict)},
	{"json and msgpack tags", roundTripsExactly(&hidden{Hash: "hash"})},
	{"equal payloads", checkDeterministic},
}

// hidden has a field that other libraries' tags would leave out.
type hidden struct {
	Hash string `json:"-" msgpack:"-"`
}

func checkDeterministic(c codec.Codec) error {
	v := holding(map[int]bool{})
	for i := range 100 {
		v.Value[i] = true
	}
	first, err := c.Marshal(v)
	if err != nil {
		return err
	}
	for range 10 { // two walks over a map can have the same order by chance
		again, err := c.Marshal(v)
		if err != nil {
			return err
		}
		if !bytes.Equal(first, again) {
			return errors.New("one map gave two different payloads")
		}
	}
	return nil
}
