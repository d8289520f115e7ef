package codec_test

import (
	"database/sql"
	"errors"
	"net/netip"
	"testing"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/codec/json"
	"github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/errs"
)

func TestUnmarshalReadsAnOldForm(t *testing.T) {
	type value struct {
		A netip.Addr
		N sql.NullInt64
	}
	want := value{netip.MustParseAddr("127.0.0.1"), sql.NullInt64{Int64: 7, Valid: true}}
	for c, data := range map[codec.Codec]string{
		json.Codec{}:    `{"A":"fwAAAQ==","N":{"Int64":7,"Valid":true}}`,
		msgpack.Codec{}: "\x82\xa1A\xc4\x04\x7f\x00\x00\x01\xa1N\x82\xa5Int64\x07\xa5Valid\xc3",
	} {
		var got value
		if err := c.Unmarshal([]byte(data), &got); err != nil || got != want {
			t.Errorf("%s: got %v, %v", c.Name(), got, err)
		}
	}
	if err := (json.Codec{}).Unmarshal([]byte(`{"N":"seven"}`), new(value)); !errors.Is(err, errs.ErrSchema) {
		t.Errorf("a value in neither form: got %v", err)
	}
}
