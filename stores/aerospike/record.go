package aerospike

import (
	"bytes"
	"crypto/rand"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

const (
	valueBin   = "value"
	stampBin   = "stamp"
	expiresBin = "expires"
	spaceBin   = "space"

	maxTTL = 10 * 365 * 24 * 3600 // the server's limit, in seconds
	// ttlSlack is the seconds by which a TTL outlasts the expiry. Both ends round down.
	ttlSlack = 3
)

var (
	// serverNow is the node's Unix time in milliseconds, which has no expression of its own.
	serverNow = as.ExpNumAdd(as.ExpNumDiv(as.ExpLastUpdate(), as.ExpIntVal(int64(time.Millisecond))), as.ExpSinceUpdate())
	expired   = as.ExpAnd(as.ExpBinExists(expiresBin), as.ExpLessEq(as.ExpIntBin(expiresBin), serverNow))
	live      = as.ExpNot(expired)
)

// bins shares no memory with w. The stamp is random because a record's generation
// wraps, and starts again after a delete.
func (l layout) bins(w *stores.Write) []*as.Bin {
	stamp := make([]byte, len(stores.Stamp{}))
	_, _ = rand.Read(stamp) // never fails
	bins := []*as.Bin{as.NewBin(valueBin, bytes.Clone(w.Value)), as.NewBin(stampBin, stamp)}
	if w.Expires != 0 {
		bins = append(bins, as.NewBin(expiresBin, w.Expires))
	}
	if !l.plain(w.Space) {
		bins = append(bins, as.NewBin(spaceBin, w.Space))
	}
	return bins
}

func ttl(expires int64) uint32 {
	seconds := max(expires/1000-time.Now().Unix(), 0) + ttlSlack
	if expires == 0 || seconds > maxTTL {
		return as.TTLDontExpire
	}
	return uint32(seconds)
}

func entry(key []byte, r *as.Record) (stores.Entry, error) {
	value, ok := r.Bins[valueBin].([]byte)
	if !ok {
		return stores.Entry{}, errs.New(stores.ErrCorrupt,
			"record %s in set %q was not written by kvmap: if the set is another program's, give this store a prefix", digestOf(r.Key), r.Key.SetName())
	}
	e := stores.Entry{Key: key, Value: value}
	e.Expires, _ = integer(r.Bins, expiresBin)
	stamp, _ := r.Bins[stampBin].([]byte)
	copy(e.Stamp[:], stamp)
	return e, nil
}

// integer reads a bin, whose type the client picks by the size of int.
func integer(bins as.BinMap, name string) (int64, bool) {
	if n, ok := bins[name].(int); ok {
		return int64(n), true
	}
	n, ok := bins[name].(int64)
	return n, ok
}
