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
	hashMark   = "~"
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

// plain reports whether a space's set has the space's name in it.
func (l layout) plain(space string) bool {
	return space != "" && len(l.prefix)+len(space) <= maxSetName && !strings.ContainsFunc(space, func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && !strings.ContainsRune("_-.$", c)
	})
}

func (l layout) set(space string) string {
	if l.plain(space) {
		return l.prefix + space
	}
	sum := sha256.Sum256([]byte(space))
	return l.prefix + hashMark + hex.EncodeToString(sum[:14]) // fits after the longest prefix
}

// mayOwn reports whether a set has a name that set could give.
func (l layout) mayOwn(set string) bool {
	name, ok := strings.CutPrefix(set, l.prefix)
	return ok && l.plain(strings.TrimPrefix(name, hashMark))
}

// space undoes set, given a record's bins. It is empty for another store's set.
func (l layout) space(set string, bins as.BinMap) string {
	space, hashed := bins[spaceBin].(string)
	if !hashed {
		space = strings.TrimPrefix(set, l.prefix)
	}
	if l.set(space) != set {
		return ""
	}
	return space
}

// key shares no memory with encoded.
func (l layout) key(set string, encoded []byte) *as.Key {
	if value := native(encoded); value != nil {
		return l.nativeKey(set, value)
	}
	// No set's name ends in a zero byte, so no native key has this digest.
	value := as.BytesValue(bytes.Clone(encoded))
	return l.digestKey(set, value, digestOf(l.nativeKey(set+"\x00", value)))
}

func (l layout) nativeKey(set string, value as.Value) *as.Key {
	key, _ := as.NewKey(l.namespace, set, value) // fails only for other types than native gives
	return key
}

func (l layout) digestKey(set string, value as.Value, d Digest) *as.Key {
	key, _ := as.NewKeyWithDigest(l.namespace, set, value, d[:]) // fails only for another length
	return key
}

// native returns Aerospike's key for a tuple of one string, int64 or bytes, or nil.
func native(encoded []byte) as.Value {
	e, rest, err := tuple.Next(encoded)
	var shortest [9]byte // a padded integer is another key
	switch {
	case err != nil || len(rest) > 0:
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

// encodedKey undoes key, given what the server stores. The digest tells a native
// run of bytes from an encoding.
func (l layout) encodedKey(set string, stored as.Value, d Digest) ([]byte, error) {
	var readings [][]byte
	switch v := stored.(type) {
	case nil:
		return nil, fmt.Errorf("record %s in set %q: %w", d, set, ErrKeyNotStored)
	case as.StringValue:
		readings = append(readings, tuple.AppendString(nil, []byte(v)))
	case as.LongValue:
		readings = append(readings, tuple.AppendInt(nil, int64(v)))
	case as.BytesValue:
		readings = append(readings, tuple.AppendBytes(nil, v), v)
	}
	for _, encoded := range readings {
		if digestOf(l.key(set, encoded)) == d {
			return encoded, nil
		}
	}
	return nil, fmt.Errorf("record %s in set %q: %w", d, set, ErrKeyMismatch)
}
