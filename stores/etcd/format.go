package etcd

import (
	"bytes"
	"encoding/binary"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kvmap/kvmap/stores"
)

// keyspace is the prefix of all of a store's keys. Its methods build those keys.
type keyspace string

const (
	entryPrefix = "entry/"
	// A blank ends a space's name, and sorts before every character of one.
	spaceEnd      = ' '
	afterSpaceEnd = '!'
)

// entry returns the etcd key of an entry, or of a bound of a range. A space or key that is not
// valid never gives the etcd key of one that is.
func (k keyspace) entry(space string, key []byte) []byte {
	space = strings.ReplaceAll(space, string(spaceEnd), "\x00")
	key = key[:min(len(key), maxKey+1)]
	b := make([]byte, 0, k.entryPrefixLen(space)+len(key))
	b = append(b, k...)
	b = append(b, entryPrefix...)
	b = append(b, space...)
	b = append(b, spaceEnd)
	return append(b, key...)
}

// entryPrefixLen returns how many bytes come before an entry's own key.
func (k keyspace) entryPrefixLen(space string) int { return len(k) + len(entryPrefix) + len(space) + 1 }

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

// deleteMarker returns the key that every delete in a space also writes. A comparison over a range
// does not notice a delete, but one of this key's revision does.
func (k keyspace) deleteMarker(space string) []byte { return []byte(string(k) + "deleted/" + space) }

// expiryMarker returns the key that exists if a space has had entries that expire.
func (k keyspace) expiryMarker(space string) []byte { return []byte(string(k) + "expiring/" + space) }

// A stored value begins with tagNever, or with tagTimed, its expiry and a zero
// byte. Unlike those of package expiry, these headers sort by expiry, so that etcd
// can tell a live entry by one comparison. It has no "greater or equal", hence
// the zero.
const (
	tagTimed = 0x01
	tagNever = 0xFE
	// tagLogEnd begins the value of a log's end key, which never expires.
	tagLogEnd = 0xFD

	timedHeaderSize = 1 + 8 + 1
)

// encode returns the stored form of a value: its header, and then the value.
func encode(value []byte, expires int64) []byte {
	b := make([]byte, 0, timedHeaderSize+len(value))
	if expires == 0 {
		return append(append(b, tagNever), value...)
	}
	b = binary.BigEndian.AppendUint64(append(b, tagTimed), uint64(expires))
	return append(append(b, 0), value...)
}

// unexpiredLowerBound returns bytes that sort after every stored value that has expired at now, and
// before all others.
func unexpiredLowerBound(now int64) []byte { return encode(nil, now+1)[:timedHeaderSize-1] }

// decode undoes entry and encode. The result shares memory with kv.
func (k keyspace) decode(space string, kv *mvccpb.KeyValue) (stores.Entry, error) {
	e := stores.Entry{Key: kv.Key[k.entryPrefixLen(space):]}
	stored := kv.Value
	end, isLogEnd := endPosition(kv)
	switch {
	case isLogEnd:
		e.Value = end.encode()
	case len(stored) > 0 && stored[0] == tagNever:
		e.Value = stored[1:]
	case len(stored) >= timedHeaderSize && stored[0] == tagTimed:
		e.Value = stored[timedHeaderSize:]
		e.Expires = int64(binary.BigEndian.Uint64(stored[1:]))
	default:
		return stores.Entry{}, stores.Errorf(stores.ErrCorrupt,
			/**/ "space %s: an entry in etcd is damaged, or another program changed it", space)
	}
	return e, nil
}

// newStamp returns a stamp, which is a revision and the earliest expiry of the entries that it
// covers, or 0 if none expires. A revision of 0 makes it void: its check always fails.
func newStamp(revision, expires int64) (s stores.Stamp) {
	binary.BigEndian.PutUint64(s[:], uint64(revision))
	binary.BigEndian.PutUint64(s[8:], uint64(expires))
	return s
}

func splitStamp(s stores.Stamp) (revision, expires int64) {
	return int64(binary.BigEndian.Uint64(s[:])), int64(binary.BigEndian.Uint64(s[8:]))
}

// earlierExpiry returns the earlier of two expiries, where 0 means never.
func earlierExpiry(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
