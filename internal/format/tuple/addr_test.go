package tuple_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

func TestAddressVectors(t *testing.T) {
	vectors, err := os.ReadFile("testdata/addresses.txt")
	if err != nil {
		t.Fatal(err)
	}
	var previous []byte
	for _, line := range strings.Split(strings.TrimSpace(string(vectors)), "\n")[1:] {
		columns := strings.Fields(line)
		text := strings.TrimPrefix(columns[0], "-")
		var addr netip.Addr
		err := addr.UnmarshalText([]byte(text))
		got := tuple.AppendAddr(nil, addr)
		if err != nil || hex.EncodeToString(got) != columns[1] || bytes.Compare(previous, got) >= 0 {
			t.Errorf("%s: got %x, %v, after %x", line, got, err, previous)
		}
		if back, rest, err := tuple.Next(got); err != nil || len(rest) > 0 || back.Value() != text {
			t.Errorf("%s: read as %+v, %v", line, back, err)
		}
		previous = got
	}
}

func TestADamagedAddressIsCorrupt(t *testing.T) {
	for _, damaged := range []string{"\x41", "\x41\x00", "\x41\x04\x01\x02\x00", "\x41\x10\x01\x02\x03\x04\x00"} {
		if _, _, err := tuple.Next([]byte(damaged)); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("%x: got %v", damaged, err)
		}
	}
}
