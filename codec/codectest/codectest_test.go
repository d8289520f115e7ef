package codectest_test

import (
	stdjson "encoding/json"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/codec/codectest"
	"github.com/kvmap/kvmap/codec/json"
	"github.com/kvmap/kvmap/codec/msgpack"
)

func TestBuiltInCodecsAreExact(t *testing.T) {
	for _, c := range []codec.Codec{msgpack.Codec{}, json.Codec{}} {
		if err := codectest.CheckExact(c); err != nil {
			t.Errorf("%s: %v", c.Name(), err)
		}
	}
}

type funcs struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
}

func (funcs) Name() string                         { return "broken" }
func (f funcs) Marshal(v any) ([]byte, error)      { return f.marshal(v) }
func (f funcs) Unmarshal(data []byte, v any) error { return f.unmarshal(data, v) }

func TestFaultsAreFound(t *testing.T) {
	var good msgpack.Codec
	for _, c := range []struct {
		codec codec.Codec
		rules []string
	}{
		{funcs{stdjson.Marshal, stdjson.Unmarshal}, []string{"text that is not UTF-8", "json and msgpack tags", "an integer in an interface"}},
		{funcs{cbor.Marshal, cbor.Unmarshal}, []string{"a time with nanoseconds", "a long list", "deep nesting", "equal payloads"}},
		{gobCodec{}, []string{"a pointer to false", "empty lists and maps"}},
		{funcs{good.Marshal, func([]byte, any) error { return nil }}, []string{"a payload cut short", "fields come and go"}},
		{funcs{good.Marshal, func([]byte, any) error { panic("oops") }}, []string{"concurrent calls: panic: oops"}},
	} {
		err := codectest.CheckExact(c.codec)
		for _, rule := range c.rules {
			if err == nil || !strings.Contains(err.Error(), rule) {
				t.Errorf("%q was not reported, only: %.300v", rule, err)
			}
		}
	}
}
