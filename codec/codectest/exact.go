package codectest

import (
	"bytes"
	"errors"
	"time"

	"github.com/kvmap/kvmap/codec"
)

var exact = []rule{
	{"nil lists and maps", exactly(&entity{})},
	{"empty lists and maps", exactly(&entity{Data: []byte{}, Parts: []part{}, Counts: map[string]int{}})},
	{"a pointer to false", exactly(holding(new(false)))},
	{"a pointer to a zero struct", exactly(&entity{Work: &part{}})},
	{"a nil element", unlessRefused(holding([]*part{nil, {}}), strict)},
	{"a time's offset", exactly(holding([]time.Time{time.Unix(1, 0).UTC(), time.Unix(1, 0).In(india)}))},
	{"an offset with seconds", unlessRefused(holding(time.Unix(1, 0).In(time.FixedZone("", 3464))), strict)},
	{"an integer in an interface", unlessRefused(holding[any](int64(1<<53+1)), strict)},
	{"json and msgpack tags", exactly(&hidden{Hash: "hash"})},
	{"equal payloads", deterministic},
}

type hidden struct {
	Hash string `json:"-" msgpack:"-"`
}

func deterministic(c codec.Codec) error {
	v := holding(map[int]bool{})
	for i := range 100 {
		v.Value[i] = true
	}
	first, err := c.Marshal(v)
	second, errAgain := c.Marshal(v)
	err = errors.Join(err, errAgain)
	if err == nil && !bytes.Equal(first, second) {
		return errors.New("one map gave two different payloads")
	}
	return err
}
