package aerospike

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/internal/format/tuple"
)

const (
	maxSetName = 63
	// hashMark begins a set's name that is a hash of its space's name.
	hashMark = "~"
)

// layout maps spaces to sets, and keys to Aerospike's.
type layout struct {
	namespace string
	prefix    string // with its slash, which no plain name has
}

func newLayout(namespace, prefix string) layout {
	if prefix != "" {
		prefix += "/"
	}
	return layout{namespace, prefix}
}

// hasPlainName reports whether a space's name can be used in its set's name as it is.
func (l layout) hasPlainName(space string) bool {
	return space != "" && len(l.prefix)+len(space) <= maxSetName && !strings.ContainsFunc(space, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune("_-.$", c)
	})
}

// setName returns the set that holds a space.
func (l layout) setName(space string) string {
	if l.hasPlainName(space) {
		return l.prefix + space
	}
	sum := sha256.Sum256([]byte(space))
	return l.prefix + hashMark + hex.EncodeToString(sum[:14]) // fits after the longest prefix
}

// mayOwn reports whether a set has a name that setName could return.
func (l layout) mayOwn(set string) bool {
	name, ok := strings.CutPrefix(set, l.prefix)
	return ok && l.hasPlainName(strings.TrimPrefix(name, hashMark))
}

// spaceName undoes setName, given the bins of one of the set's records. It returns "" for a set
// that is not the store's.
func (l layout) spaceName(set string, bins as.BinMap) string {
	space, hashed := bins[spaceBin].(string)
	if !hashed {
		space = strings.TrimPrefix(set, l.prefix)
	}
	if l.setName(space) != set {
		return ""
	}
	return space
}

// key returns the Aerospike key for a store's key. It shares no memory with encoded.
func (l layout) key(set string, encoded []byte) *as.Key {
	if value := nativeValue(encoded); value != nil {
		return l.nativeKey(set, value)
	}
	// No set's name ends in a zero byte, so no native key has this digest.
	value := as.BytesValue(bytes.Clone(encoded))
	return l.digestKey(set, value, digestOf(l.nativeKey(set+"\x00", value)))
}

func (l layout) nativeKey(set string, value as.Value) *as.Key {
	key, _ := as.NewKey(l.namespace, set, value) // fails only for other types than nativeValue gives
	return key
}

func (l layout) digestKey(set string, value as.Value, d Digest) *as.Key {
	key, _ := as.NewKeyWithDigest(l.namespace, set, value, d[:]) // fails only for another length
	return key
}

// nativeValue returns Aerospike's key for a tuple of one string, int64 or bytes, or nil.
func nativeValue(encoded []byte) as.Value {
	e, rest, err := tuple.Next(encoded)
	if err != nil || len(rest) > 0 {
		return nil
	}
	// Only an integer's shortest encoding is native, since a padded one is a different key.
	var shortest [9]byte
	switch {
	case e.Kind == tuple.String:
		return as.StringValue(e.Bytes)
	case e.Kind == tuple.Bytes:
		return as.BytesValue(e.Bytes)
	case e.Kind == tuple.Int && bytes.Equal(encoded, tuple.AppendInt(shortest[:0], e.Int)):
		return as.LongValue(e.Int)
	case e.Kind == tuple.Uint && e.Uint <= math.MaxInt64 && bytes.Equal(encoded, tuple.AppendUint(shortest[:0], e.Uint)):
		return as.LongValue(e.Uint)
	}
	return nil
}

// encodedKey undoes key, given the key that the server stores. Stored bytes may be a native key or
// a whole encoding, and the digest shows which.
func (l layout) encodedKey(set string, stored as.Value, d Digest) ([]byte, error) {
	var candidates [][]byte
	switch v := stored.(type) {
	case nil:
		return nil, fmt.Errorf("record %s in set %q: %w", d, set, ErrKeyNotStored)
	case as.StringValue:
		candidates = append(candidates, tuple.AppendString(nil, []byte(v)))
	case as.LongValue:
		candidates = append(candidates, tuple.AppendInt(nil, int64(v)))
	case as.BytesValue:
		candidates = append(candidates, tuple.AppendBytes(nil, v), v)
	}
	for _, encoded := range candidates {
		if digestOf(l.key(set, encoded)) == d {
			return encoded, nil
		}
	}
	return nil, fmt.Errorf("record %s in set %q: %w", d, set, ErrKeyMismatch)
}
