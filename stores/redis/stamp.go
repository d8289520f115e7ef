package redis

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"strconv"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// emptyStamp is the stamp of no entries, from which every other is computed. It is random for each
// process: SHA-1 is the only digest that scripts have, and a secret start keeps anyone from
// crafting two values with the same stamp.
var emptyStamp = func() (s stores.Stamp) {
	_, _ = rand.Read(s[:]) // never fails
	return s
}()

// Include implements [remote.Pager].
func (*primary) Include(stamp *stores.Stamp, e *stores.Entry) { addToStamp(stamp, e) }

func stampOf(e *stores.Entry) stores.Stamp {
	stamp := emptyStamp
	addToStamp(&stamp, e)
	return stamp
}

// addToStamp adds an entry to a stamp. It must agree with add_to_stamp in checks.lua.
func addToStamp(stamp *stores.Stamp, e *stores.Entry) {
	var scratch [512]byte
	text := hex.AppendEncode(scratch[:0], stamp[:])
	text = strconv.AppendInt(text, int64(len(e.Key)), 10)
	text = append(text, ':')
	text = append(text, e.Key...)
	sum := sha1.Sum(expiry.Append(text, e.Value, e.Expires))
	copy(stamp[:], sum[:])
}
