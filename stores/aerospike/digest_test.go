package aerospike_test

import (
	"math"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/aerospike"
)

const key1Digest = "bf6c1d13e7cd10c5bd022d27e7df170c0bccd6e1"

func TestDigestsAreThoseOfOtherClients(t *testing.T) {
	const set = "testset"
	binary := []byte{0, 1, 2, 0xff}
	for _, c := range []struct {
		native  aerospike.Digest
		encoded []byte
		want    string
	}{
		{aerospike.DigestOf(set, "key1"), text("key1"), key1Digest},
		{aerospike.DigestOf(set, int64(0)), number(0), "1e2636002fd468ac9139049eec4656a90e05e22c"},
		{aerospike.DigestOf(set, int64(1)), number(1), "f59124986e96ad175b374c9487945bbcad537b74"},
		{aerospike.DigestOf(set, int64(-1)), number(-1), "0d6b782071f1d2759e67e853e1b7e6838b1a056a"},
		{aerospike.DigestOf(set, int64(math.MaxInt64)), tuple.AppendUint(nil, math.MaxInt64), "64e03ecd10996e33b6a8111fe452ed51d6c33200"},
		{aerospike.DigestOf(set, []byte("key1")), tuple.AppendBytes(nil, []byte("key1")), "40b48e2ba30a58a39e434dae88c09e46234bdddf"},
		{aerospike.DigestOf(set, binary), tuple.AppendBytes(nil, binary), "69d1b123c189d2bdf31545fd3a490fc526b4aac1"},
	} {
		if entry := aerospike.EntryDigest("", set, c.encoded); c.native.String() != c.want || entry != c.native {
			t.Errorf("key %x: got %s, and %s as an entry, want %s", c.encoded, c.native, entry, c.want)
		}
	}
}

// otherKeys have no native type. Most resemble a key that has one.
var otherKeys = [][]byte{
	[]byte("key1"), {0x16, 0, 1}, {0x15, 0}, {0x12, 0xff, 0xfe}, {0x02, 'a'}, tuple.AppendUint(nil, math.MaxUint64), tuple.AppendUint(nil, 1<<63),
	tuple.AppendInt(text("key1"), 1), tuple.AppendTime(nil, time.Unix(1, 0)), tuple.AppendBool(nil, true),
}

func nativeKeys() [][]byte {
	keys := [][]byte{
		text("key1"), text(""), text("a"), text("a\x00\xff"), number(0), number(1), number(-1),
		tuple.AppendInt(nil, math.MinInt64), tuple.AppendInt(nil, math.MaxInt64), tuple.AppendBytes(nil, nil),
	}
	for _, key := range otherKeys {
		keys = append(keys, tuple.AppendBytes(nil, key))
	}
	return keys
}

func TestNoTwoKeysShareADigest(t *testing.T) {
	seen := map[aerospike.Digest][]byte{}
	for _, key := range append(nativeKeys(), otherKeys...) {
		d := aerospike.EntryDigest("", "users", key)
		if other, taken := seen[d]; taken {
			t.Errorf("%x and %x have the digest %s", key, other, d)
		}
		seen[d] = key
	}
}

func TestSetsAreNamedForTheirSpaces(t *testing.T) {
	longest := "Az09_-.Az09_-.Az09_-.Az09_-.Az09_-.Az09_-.Az09_-.Az09_-.Az09_-."
	for _, c := range [][3]string{
		{"", longest, longest}, {"", "$catalog", "$catalog"}, {"shop", "users", "shop/users"},
		{"", "shop/users", "~0ff8db4ba50eb4003f647d04e526"}, {"shop", longest, "shop/~6593178688c3b52caf43653776f4"},
	} {
		if aerospike.EntryDigest(c[0], c[1], number(1)) != aerospike.DigestOf(c[2], int64(1)) {
			t.Errorf("space %s with prefix %q is not the set %s", c[1], c[0], c[2])
		}
	}
}

func TestDigestsParseAsLogsPrintThem(t *testing.T) {
	for _, text := range []string{
		key1Digest, " 0x" + key1Digest + "\n", "<Digest>:0x" + key1Digest, "BF6C1D13E7CD10C5BD022D27E7DF170C0BCCD6E1",
		"bf 6c 1d 13 e7 cd 10 c5 bd 02 2d 27 e7 df 17 0c 0b cc d6 e1", "v2wdE+fNEMW9Ai0n598XDAvM1uE=",
	} {
		if d, err := aerospike.ParseDigest(text); err != nil || d.String() != key1Digest {
			t.Errorf("%q: got %s and error %v", text, d, err)
		}
	}
	for _, text := range []string{"", "0x", key1Digest[1:], key1Digest[2:], key1Digest + "00", "g" + key1Digest[1:], "AAAA=", key1Digest + "="} {
		_, err := aerospike.ParseDigest(text)
		wantError(t, err, stores.ErrInvalid, "malformed digest")
	}
}
