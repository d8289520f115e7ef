package redis

import (
	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// encode returns the stored form of a write: the expiry header and then the value.
func encode(w *stores.Write) string {
	return rueidis.BinaryString(expiry.Append(make([]byte, 0, expiry.StoredSize(w.Value, w.Expires)), w.Value, w.Expires))
}

// storedBytes is empty for a key that has no value.
func storedBytes(reply *rueidis.RedisMessage) []byte {
	stored, _ := reply.AsBytes() // the error is for nil
	return stored
}

// decode undoes encode. The entry shares memory with key and reply.
func decode(space string, key []byte, reply *rueidis.RedisMessage) (stores.Entry, error) {
	value, expires, ok := expiry.Split(storedBytes(reply))
	if !ok {
		return stores.Entry{}, stores.Errorf(stores.ErrCorrupt,
			"space %s: an entry in Redis is damaged, or another program changed it", space)
	}
	return stores.Entry{Key: key, Value: value, Expires: expires}, nil
}
