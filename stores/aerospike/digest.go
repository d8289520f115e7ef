package aerospike

import (
	"encoding/base64"
	"encoding/hex"
	"strings"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/stores"
)

// Digest is the hash of a set's name and a key, by which the server knows a record.
type Digest [20]byte

// String returns the digest as the server's log prints it.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// DigestOf returns the digest of one of Aerospike's own keys in a set.
func DigestOf[K string | int64 | []byte](set string, key K) Digest {
	return digestOf(layout{}.nativeKey(set, as.NewValue(key)))
}

// EntryDigest returns the digest of a key of any kind, given as a store takes it.
// The prefix is the store's, or empty.
func EntryDigest(prefix, space string, key []byte) Digest {
	l := newLayout("", prefix)
	return digestOf(l.key(l.setName(space), key))
}

func digestOf(key *as.Key) Digest { return Digest(key.Digest()) }

// ParseDigest reads a digest as logs and tools print it: 40 hexadecimal digits,
// which may follow 0x or <Digest>:0x and have blanks among them, or base64.
func ParseDigest(text string) (Digest, error) {
	compact := strings.TrimPrefix(strings.Join(strings.Fields(text), ""), "<Digest>:")
	raw, err := hex.DecodeString(strings.TrimPrefix(compact, "0x"))
	if strings.HasSuffix(compact, "=") {
		raw, err = base64.StdEncoding.DecodeString(compact)
	}
	if err != nil || len(raw) != len(Digest{}) {
		return Digest{}, stores.Errorf(stores.ErrInvalid,
			"malformed digest %.64q: a digest is 20 bytes, as 40 hexadecimal digits or 28 characters of base64", text)
	}
	return Digest(raw), nil
}
