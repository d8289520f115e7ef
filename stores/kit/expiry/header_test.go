package expiry_test

import (
	"math"
	"testing"

	"github.com/kvmap/kvmap/stores/kit/expiry"
)

func TestHeaderIsAsSpecified(t *testing.T) {
	for expires, want := range map[int64]string{0: "\x00v", 0x0102: "\xff\x00\x00\x00\x00\x00\x00\x01\x02\xfcv"} {
		if got := expiry.Append(nil, []byte("v"), expires); string(got) != want {
			t.Errorf("expiry %d is stored as %x, want %x", expires, got, want)
		}
	}
}

func TestAFlippedBitInTheHeaderIsDamage(t *testing.T) {
	const text = "longer than a header"
	for _, expires := range []int64{0, 1, -1, 1_800_000_000_000, math.MaxInt64} {
		stored := expiry.Append(nil, []byte(text), expires)
		if value, got, ok := expiry.Split(stored); !ok || got != expires || string(value) != text {
			t.Errorf("expiry %d came back as %d, %q, %v", expires, got, value, ok)
		}
		for bit := range 8 * expiry.StoredSize(nil, expires) {
			stored[bit/8] ^= 1 << (bit % 8)
			if _, got, ok := expiry.Split(stored); ok {
				t.Errorf("expiry %d with bit %d flipped reads as %d", expires, bit, got)
			}
			stored[bit/8] ^= 1 << (bit % 8)
		}
	}
}
