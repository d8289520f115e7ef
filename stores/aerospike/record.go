package aerospike

import (
	"bytes"
	"crypto/rand"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/stores"
)

const (
	valueBin   = "value"
	stampBin   = "stamp"
	expiresBin = "expires"
	spaceBin   = "space"

	maxTTL = 10 * 365 * 24 * 3600 // the server's limit, in seconds
	// ttlSlack is how many seconds longer than the expiry a TTL is. It makes up for rounding to
	// seconds, here and on the server.
	ttlSlack = 3
)

var (
	// serverNow is the node's Unix time in milliseconds, which has no expression of its own.
	serverNow       = as.ExpNumAdd(as.ExpNumDiv(as.ExpLastUpdate(), as.ExpIntVal(int64(time.Millisecond))), as.ExpSinceUpdate())
	expiredFilter   = as.ExpAnd(as.ExpBinExists(expiresBin), as.ExpLessEq(as.ExpIntBin(expiresBin), serverNow))
	unexpiredFilter = as.ExpNot(expiredFilter)
)

// bins returns the bins of a write, which share no memory with w. The stamp is random, and not the
// record's generation, because that wraps around and restarts after a delete.
func (l layout) bins(w *stores.Write) []*as.Bin {
	stamp := make([]byte, len(stores.Stamp{}))
	_, _ = rand.Read(stamp) // never fails
	bins := []*as.Bin{as.NewBin(valueBin, bytes.Clone(w.Value)), as.NewBin(stampBin, stamp)}
	if w.Expires != 0 {
		bins = append(bins, as.NewBin(expiresBin, w.Expires))
	}
	if !l.hasPlainName(w.Space) {
		bins = append(bins, as.NewBin(spaceBin, w.Space))
	}
	return bins
}

// ttl returns the TTL with which the server reclaims a record soon after its expiry.
func ttl(expires int64) uint32 {
	seconds := max(expires/1000-time.Now().Unix(), 0) + ttlSlack
	if expires == 0 || seconds > maxTTL {
		return as.TTLDontExpire
	}
	return uint32(seconds)
}

// decodeEntry undoes bins. The entry shares memory with key and r.
func decodeEntry(key []byte, r *as.Record) (stores.Entry, error) {
	value, ok := r.Bins[valueBin].([]byte)
	if !ok {
		return stores.Entry{}, stores.Errorf(stores.ErrCorrupt,
			"record %s in set %q was not written by kvmap: if the set is another program's, give this store a prefix",
			digestOf(r.Key), r.Key.SetName())
	}
	e := stores.Entry{Key: key, Value: value}
	e.Expires, _ = integerBin(r.Bins, expiresBin)
	stamp, _ := r.Bins[stampBin].([]byte)
	copy(e.Stamp[:], stamp)
	return e, nil
}

// integerBin reads a bin, whose type the client picks by the size of int.
func integerBin(bins as.BinMap, name string) (int64, bool) {
	if n, ok := bins[name].(int); ok {
		return int64(n), true
	}
	n, ok := bins[name].(int64)
	return n, ok
}
