package main

import (
	"math"

	"github.com/fxamacker/cbor/v2"

	"github.com/kvmap/kvmap/codec"
)

func init() { codec.Register(newCBOR()) }

// cborCodec has Marshal and Unmarshal from the two modes that it embeds.
type cborCodec struct {
	cbor.EncMode
	cbor.DecMode
}

func (cborCodec) Name() string { return "cbor" }

// newCBOR changes the defaults that package codectest objects to: they round
// times to the second, and write values that they then refuse to read.
func newCBOR() cborCodec {
	encoding, err := cbor.EncOptions{Sort: cbor.SortCoreDeterministic, Time: cbor.TimeRFC3339Nano}.EncMode()
	if err != nil {
		panic(err)
	}
	decoding, err := cbor.DecOptions{
		MaxNestedLevels:  math.MaxUint16,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
		UTF8:             cbor.UTF8DecodeInvalid,
	}.DecMode()
	if err != nil {
		panic(err)
	}
	return cborCodec{encoding, decoding}
}
