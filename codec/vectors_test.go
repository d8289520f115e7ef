package codec_test

import (
	"database/sql"
	"encoding/hex"
	stdjson "encoding/json"
	"math"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/codec/json"
	"github.com/kvmap/kvmap/codec/msgpack"
)

var vectorValues = map[string]any{
	"nil":         []int(nil),
	"true":        true,
	"negative":    -300,
	"greatest":    uint64(math.MaxUint64),
	"float32":     float32(0.1),
	"float64":     0.1,
	"infinity":    math.Inf(-1),
	"string":      "é",
	"not-utf8":    "a\xff",
	"bytes":       []byte{0, 0xff},
	"uuid":        [16]byte{15: 1},
	"time-utc":    time.Unix(1, 0).UTC(),
	"time-nanos":  time.Unix(1, 2).UTC(),
	"time-offset": time.Unix(1, 0).In(time.FixedZone("", 5*3600+1800)),
	"time-odd":    time.Unix(1, 0).In(time.FixedZone("", 5)),
	"address":     netip.MustParseAddr("127.0.0.1"),
	"wrapper":     sql.NullInt64{Valid: true},
	"null":        sql.NullInt64{},
	"own-binary":  netip.MustParsePrefix("127.0.0.1/8"),
	"own-text":    net.IPv4(127, 0, 0, 1),
	"own-json":    stdjson.RawMessage("[1]"),
	"empty-list":  []int{},
	"map":         map[int]bool{10: true, 2: false},
	"any":         []any{1, 1.0},
	"any-typed":   []any{int8(1)},
	"struct": struct {
		ID   int64
		Name string `kv:"name=n"`
	}{42, "Ada"},
}

func TestPayloadVectors(t *testing.T) {
	vectors, err := os.ReadFile("testdata/payloads.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(vectors)), "\n")[1:] {
		columns := strings.Fields(line)
		v := vectorValues[columns[0]]
		if got, err := (msgpack.Codec{}).Marshal(v); hex.EncodeToString(got) != columns[1] {
			t.Errorf("%s in msgpack: got %x, %v", columns[0], got, err)
		}
		if got, err := (json.Codec{}).Marshal(v); string(got) != columns[2] {
			t.Errorf("%s in JSON: got %s, %v", columns[0], got, err)
		}
	}
}
