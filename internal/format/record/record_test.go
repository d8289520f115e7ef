package record_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
)

func TestVectors(t *testing.T) {
	vectors, err := os.ReadFile("testdata/vectors.txt")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(vectors)), "\n")[1:] {
		var space, payload string
		var key, want []byte
		r := record.Record{Payload: []byte{}}
		_, err := fmt.Sscanf(line, "%s %x %s %d %s %x", &space, &key, &r.Codec, &r.Generation, &payload, &want)
		if err == nil && payload != "-" {
			_, err = fmt.Sscanf(payload, "%x", &r.Payload)
		}
		if got := record.NewSealer(space).Append([]byte("before"), key, r); err != nil || !bytes.Equal(got[len("before"):], want) {
			t.Errorf("%s: got %x, %v", line, got, err)
		}
		if got, err := record.NewSealer(space).Open(key, want); err != nil || !reflect.DeepEqual(got, r) {
			t.Errorf("%s: read as %+v, %v", line, got, err)
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	users := record.NewSealer("users")
	key := []byte("key")
	sealed := users.Append(nil, key, record.Record{Codec: "cbor", Generation: 300, Payload: []byte("payload")})
	refused := func(what string, s record.Sealer, key, value []byte) {
		if r, err := s.Open(key, value); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("%s: got %+v, %v", what, r, err)
		}
	}
	for bit := range 8 * len(sealed) {
		flipped := bytes.Clone(sealed)
		flipped[bit/8] ^= 1 << (bit % 8)
		refused(fmt.Sprint("bit ", bit), users, key, flipped)
	}
	for size := range sealed {
		refused(fmt.Sprint("cut to ", size), users, key, sealed[:size])
	}
	refused("a byte more", users, key, append(sealed, 0))
	refused("another key", users, []byte("kez"), sealed)
	refused("another space", record.NewSealer("notes"), key, sealed)
	refused("the same bytes, split elsewhere", record.NewSealer("usersk"), []byte("ey"), sealed)
}

// FuzzOpen gives each input a right checksum, to reach the parser behind it.
func FuzzOpen(f *testing.F) {
	for _, seed := range []string{"\x01\x01\x80", "\x00\x04cbor\x01", "\x00\xff", "\x00\x00\x01", "\x04\x01", "\x02\x80"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sum := crc32.Checksum(slices.Concat([]byte("s\x00k"), body), crc32.MakeTable(crc32.Castagnoli))
		r, err := record.NewSealer("s").Open([]byte("k"), append(binary.BigEndian.AppendUint32([]byte{1}, sum), body...))
		if err != nil && !errors.Is(err, errs.ErrCorrupt) || err == nil && (r.Codec == "" || !bytes.HasSuffix(body, r.Payload)) {
			t.Fatalf("got %+v, %v", r, err)
		}
	})
}
