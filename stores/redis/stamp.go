package redis

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"strconv"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// emptyStamp starts every stamp. SHA-1 is the one digest that scripts have, and
// a secret start keeps anyone from crafting two values with one stamp.
var emptyStamp = func() (s stores.Stamp) {
	_, _ = rand.Read(s[:]) // never fails
	return s
}()

func (*primary) Include(stamp *stores.Stamp, e *stores.Entry) { include(stamp, e) }

func stampOf(e *stores.Entry) stores.Stamp {
	stamp := emptyStamp
	include(&stamp, e)
	return stamp
}

// include must agree with include in checks.lua.
func include(stamp *stores.Stamp, e *stores.Entry) {
	var scratch [512]byte
	text := strconv.AppendInt(hex.AppendEncode(scratch[:0], stamp[:]), int64(len(e.Key)), 10)
	sum := sha1.Sum(expiry.Append(append(append(text, ':'), e.Key...), e.Value, e.Expires))
	copy(stamp[:], sum[:])
}
