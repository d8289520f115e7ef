package redis

import (
	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// argBuffer copies a request's keys and values into one allocation, if it has room for them all.
type argBuffer []byte

func (b *argBuffer) key(key []byte) string {
	start := len(*b)
	*b = append(*b, key...)
	return rueidis.BinaryString((*b)[start:])
}

// value returns the stored form of a write: the expiry header and then the value.
func (b *argBuffer) value(w *stores.Write) string {
	start := len(*b)
	*b = expiry.Append(*b, w.Value, w.Expires)
	return rueidis.BinaryString((*b)[start:])
}

// storedBytes is empty for a key that has no value.
func storedBytes(reply *rueidis.RedisMessage) []byte {
	stored, _ := reply.AsBytes() // the error is for nil
	return stored
}

// decode undoes argBuffer.value. The entry shares memory with key and reply.
func decode(space string, key []byte, reply *rueidis.RedisMessage) (stores.Entry, error) {
	value, expires, ok := expiry.Split(storedBytes(reply))
	if !ok {
		return stores.Entry{}, stores.Errorf(stores.ErrCorrupt,
			"space %s: an entry in Redis is damaged, or another program changed it", space)
	}
	return stores.Entry{Key: key, Value: value, Expires: expires}, nil
}
