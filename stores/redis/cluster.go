package redis

import (
	"context"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

// cluster is the store on a Redis Cluster. An entry is one Redis key, and no other key lists it. So
// neither a moving slot nor a failover can leave an entry and such a list in disagreement.
type cluster struct {
	conn    *transport.Conn
	prefix  string
	surveys *surveyCache
}

func newCluster(c *transport.Conn, config Config) *cluster {
	c.UseShardBacklogs()
	surveys := &surveyCache{conn: c}
	surveys.current() // starts the first survey, which tells c each slot's primary
	return &cluster{conn: c, prefix: config.prefix(), surveys: surveys}
}

// emptyHashTag follows the prefix in every entry's name. It makes Redis hash the whole name to
// choose the slot, whatever braces the space or the key has.
const emptyHashTag = "{}"

// appendName appends an entry's name, which is its Redis key. The name includes the space's
// length, since a space and a key may both have colons.
func (c *cluster) appendName(dst []byte, space string, key []byte) []byte {
	dst = append(dst, c.prefix...)
	dst = append(dst, emptyHashTag...)
	dst = strconv.AppendInt(dst, int64(len(space)), 10)
	dst = append(dst, ':')
	dst = append(dst, space...)
	dst = append(dst, ':')
	return append(dst, key...)
}

func (c *cluster) name(space string, key []byte) string { return string(c.appendName(nil, space, key)) }

// spaceOf returns the space in a name, given what follows emptyHashTag. It reports false if that is
// not an entry's name.
func spaceOf(name string) (string, bool) {
	digits, rest, _ := strings.Cut(name, ":")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || n >= len(rest) {
		return "", false
	}
	return rest[:n], true
}

func (c *cluster) Capabilities() stores.Capabilities {
	return stores.Capabilities{MaxKey: maxKey, MaxValue: maxValue, MaxBatchOps: maxBatchOps}
}

func (c *cluster) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	for done := 0; done < len(keys); {
		some := firstKeys(keys[done:], maxGet)
		err := c.getSome(ctx, some, func(i int, e stores.Entry) error { return visit(done+i, e) })
		if err != nil {
			return err
		}
		done += len(some)
	}
	return nil
}

// getSome reads keys that fit one request. A miss is believed only if its slot has no orphaned
// keys.
func (c *cluster) getSome(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	names := c.names(keys)
	var missed []string
	_, err := c.readValues(ctx, names, func(i int, reply *rueidis.RedisMessage) (bool, error) {
		if len(storedBytes(reply)) == 0 {
			missed = append(missed, names[i])
			return true, nil
		}
		e, err := decode(keys[i].Space, keys[i].Bytes, reply)
		if err != nil {
			return false, err
		}
		if keys[i].Stamp {
			e.Stamp = stampOf(&e)
		}
		return true, visit(i, e)
	})
	if err != nil || len(missed) == 0 {
		return err
	}
	return c.checkSlotsUsable(ctx, func(slot int) bool {
		return slices.ContainsFunc(missed, func(name string) bool { return transport.SlotOf(name) == slot })
	})
}

// names returns the name of each key, all in one allocation.
func (c *cluster) names(keys []stores.Key) []string {
	size := 0
	for i := range keys {
		size += len(c.prefix) + len(emptyHashTag+"128::") + len(keys[i].Space) + len(keys[i].Bytes)
	}
	text := make([]byte, 0, size)
	names := make([]string, len(keys))
	for i := range keys {
		start := len(text)
		text = c.appendName(text, keys[i].Space, keys[i].Bytes)
		names[i] = rueidis.BinaryString(text[start:])
	}
	return names
}

// Commit receives only batches that name one key, as the capabilities allow no other. A write
// without checks is a plain command, and anything else runs commitkey.lua.
func (c *cluster) Commit(ctx context.Context, b *stores.Batch) error {
	space, key := batchKey(b)
	name := c.name(space, key)
	if err := c.checkSlotsUsable(ctx, func(slot int) bool { return slot == transport.SlotOf(name) }); err != nil {
		return err
	}
	if len(b.Checks) == 0 {
		_, err := c.conn.Write(ctx, slices.Insert(writeCommand(&b.Writes[0]), 1, name))
		return err
	}
	args := []string{hex.EncodeToString(emptyStamp[:]), string(key), strconv.Itoa(len(b.Checks))}
	for i := range b.Checks {
		args = append(args, expectation(&b.Checks[i]))
	}
	send := c.conn.ReadOne
	if len(b.Writes) > 0 {
		args = append(args, writeCommand(&b.Writes[0])...)
		send = c.conn.Write
	}
	return commitResult(commitKeyScript.run(ctx, send, []string{name}, args))
}

// batchKey returns the one key that a batch names.
func batchKey(b *stores.Batch) (space string, key []byte) {
	if len(b.Checks) > 0 {
		return b.Checks[0].Space, b.Checks[0].Key
	}
	return b.Writes[0].Space, b.Writes[0].Key
}

// writeCommand returns a write's command, without the key.
func writeCommand(w *stores.Write) transport.Command {
	// Redis keeps a key through the millisecond that PXAT names, which must be positive.
	if w.Delete || w.Expires != 0 && w.Expires <= 1 {
		return transport.Command{"DEL"}
	}
	copies := make(argBuffer, 0, expiry.StoredSize(w.Value, w.Expires))
	if w.Expires == 0 {
		return transport.Command{"SET", copies.value(w)}
	}
	return transport.Command{"SET", copies.value(w), "PXAT", strconv.FormatInt(w.Expires-1, 10)}
}

func (c *cluster) Close() error {
	c.conn.Close()
	return nil
}
