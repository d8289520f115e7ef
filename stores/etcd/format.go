package etcd

import (
	"bytes"
	"encoding/binary"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// keyspace is what all of a store's keys begin with.
type keyspace string

const (
	entryPart = "entry/"
	// A blank ends a space's name, and sorts before every character of one.
	spaceEnd, afterSpaceEnd = ' ', '!'
)

// entry returns the key of an entry, or a bound among them. No name or key that
// is not valid gives the key of one that is.
func (k keyspace) entry(space string, key []byte) []byte {
	space = strings.ReplaceAll(space, string(spaceEnd), "\x00")
	key = key[:min(len(key), maxKey+1)]
	b := make([]byte, 0, k.naming(space)+len(key))
	return append(append(append(append(append(b, k...), entryPart...), space...), spaceEnd), key...)
}

// naming returns how many bytes come before an entry's own key.
func (k keyspace) naming(space string) int { return len(k) + len(entryPart) + len(space) + 1 }

// bounds turns a range's bounds into etcd's. They are never inverted, which
// etcd's access control would refuse.
func (k keyspace) bounds(space string, start, end []byte) (from, to []byte) {
	from = k.entry(space, start)
	to = k.entry(space, end)
	if len(end) == 0 {
		to[len(to)-1] = afterSpaceEnd
	}
	if bytes.Compare(from, to) >= 0 {
		return k.entry(space, nil), k.entry(space, []byte{0})
	}
	return from, to
}

// deleted is the key whose revision shows a delete in the space, which a
// comparison over a range would not notice.
func (k keyspace) deleted(space string) []byte { return []byte(string(k) + "deleted/" + space) }

func (k keyspace) expiring(space string) []byte { return []byte(string(k) + "expiring/" + space) }

// A stored value begins with tagNever, or with tagTimed, its expiry and a zero
// byte. Unlike those of package expiry, these headers sort by expiry, so that etcd
// can tell a live entry by one comparison. It has no "greater or equal", hence
// the zero.
const (
	tagTimed = 0x01
	tagNever = 0xFE

	timedHeader = 1 + 8 + 1
)

func encode(value []byte, expires int64) []byte {
	b := make([]byte, 0, timedHeader+len(value))
	if expires == 0 {
		return append(append(b, tagNever), value...)
	}
	b = binary.BigEndian.AppendUint64(append(b, tagTimed), uint64(expires))
	return append(append(b, 0), value...)
}

// liveAbove is less than the values that are live at now, and greater than the others.
func liveAbove(now int64) []byte { return encode(nil, now+1)[:timedHeader-1] }

func (k keyspace) decode(space string, kv *mvccpb.KeyValue) (stores.Entry, error) {
	e := stores.Entry{Key: kv.Key[k.naming(space):]}
	switch stored := kv.Value; {
	case len(stored) > 0 && stored[0] == tagNever:
		e.Value = stored[1:]
	case len(stored) >= timedHeader && stored[0] == tagTimed:
		e.Value = stored[timedHeader:]
		e.Expires = int64(binary.BigEndian.Uint64(stored[1:]))
	default:
		return e, errs.New(stores.ErrCorrupt, "space %s: an entry in etcd is damaged, or another program changed it", space)
	}
	return e, nil
}

// A stamp is a revision, and the time at which the first entry under it expires.
func newStamp(revision, expires int64) (s stores.Stamp) {
	binary.BigEndian.PutUint64(s[:], uint64(revision))
	binary.BigEndian.PutUint64(s[8:], uint64(expires))
	return s
}

func splitStamp(s stores.Stamp) (revision, expires int64) {
	return int64(binary.BigEndian.Uint64(s[:])), int64(binary.BigEndian.Uint64(s[8:]))
}
