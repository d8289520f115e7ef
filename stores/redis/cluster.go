package redis

import (
	"context"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
)

// cluster is the store on a Redis Cluster. An entry is one Redis key, and nothing
// else records it, so no move of a slot and no failover can part it from an index.
type cluster struct {
	conn    *conn
	prefix  string
	imports *imports
}

// wholeName begins every entry's name after the prefix. An empty hash tag makes
// the whole name choose the slot, whatever braces a space or a key has.
const wholeName = "{}"

// appendName gives the space's length, since a space and a key may both have colons.
func (c *cluster) appendName(dst []byte, space string, key []byte) []byte {
	dst = strconv.AppendInt(append(append(dst, c.prefix...), wholeName...), int64(len(space)), 10)
	return append(append(append(append(dst, ':'), space...), ':'), key...)
}

func (c *cluster) name(space string, key []byte) string { return string(c.appendName(nil, space, key)) }

// spaceOf takes what follows wholeName. It reports false for a name that is no entry's.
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
	done := 0
	for some := range slices.Chunk(keys, maxGet) {
		replies, err := c.conn.read(ctx, c.gets(some)...)
		if err == nil {
			err = c.vouchForMisses(ctx, some, replies)
		}
		if err != nil {
			return err
		}
		for i := range some {
			if replies[i].IsNil() {
				continue
			}
			e, err := decode(some[i].Space, some[i].Bytes, &replies[i])
			if err != nil {
				return err
			}
			if some[i].Stamp {
				e.Stamp = stampOf(&e)
			}
			if err := visit(done+i, e); err != nil {
				return err
			}
		}
		done += len(some)
	}
	return nil
}

func (c *cluster) vouchForMisses(ctx context.Context, keys []stores.Key, replies []rueidis.RedisMessage) error {
	if !slices.ContainsFunc(replies, func(reply rueidis.RedisMessage) bool { return reply.IsNil() }) {
		return nil
	}
	return c.vouchFor(ctx, func(slot int) bool {
		for i, k := range keys {
			if replies[i].IsNil() && placeOf(c.name(k.Space, k.Bytes)).slot == slot {
				return true
			}
		}
		return false
	})
}

// gets returns a command for each key. The client pipelines those of one shard.
func (c *cluster) gets(keys []stores.Key) []command {
	size := 0
	for i := range keys {
		size += len(c.prefix) + len(wholeName+"128::") + len(keys[i].Space) + len(keys[i].Bytes)
	}
	names, words, commands := make([]byte, 0, size), make([]string, 2*len(keys)), make([]command, len(keys))
	for i := range keys {
		start := len(names)
		names = c.appendName(names, keys[i].Space, keys[i].Bytes)
		commands[i] = append(words[2*i:2*i], "GET", rueidis.BinaryString(names[start:]))
	}
	return commands
}

// Commit takes a batch that names one key, as the capabilities admit no other.
func (c *cluster) Commit(ctx context.Context, b *stores.Batch) error {
	space, key := subject(b)
	name := c.name(space, key)
	if err := c.vouchFor(ctx, func(slot int) bool { return slot == placeOf(name).slot }); err != nil {
		return err
	}
	if len(b.Checks) == 0 {
		_, err := c.conn.write(ctx, slices.Insert(change(&b.Writes[0]), 1, name))
		return err
	}
	args := []string{hex.EncodeToString(emptyStamp[:]), string(key), strconv.Itoa(len(b.Checks))}
	for i := range b.Checks {
		args = append(args, demand(&b.Checks[i]))
	}
	send := c.conn.readOne
	if len(b.Writes) > 0 {
		args, send = append(args, change(&b.Writes[0])...), c.conn.write
	}
	return outcome(commitKeyScript.run(ctx, send, []string{name}, args))
}

func subject(b *stores.Batch) (space string, key []byte) {
	if len(b.Checks) > 0 {
		return b.Checks[0].Space, b.Checks[0].Key
	}
	return b.Writes[0].Space, b.Writes[0].Key
}

// change returns a write's command, without the key.
func change(w *stores.Write) command {
	// Redis keeps a key through the millisecond that PXAT names, which must be positive.
	if w.Delete || w.Expires != 0 && w.Expires <= 1 {
		return command{"DEL"}
	}
	if w.Expires == 0 {
		return command{"SET", encode(w)}
	}
	return command{"SET", encode(w), "PXAT", strconv.FormatInt(w.Expires-1, 10)}
}

func (c *cluster) Close() error {
	c.conn.close()
	return nil
}
