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

func newCluster(c *conn, config Config) *cluster {
	c.shards = newShardBacklogs()
	im := &imports{conn: c}
	im.current() // finds each slot's primary, for its backlog
	return &cluster{conn: c, prefix: config.prefix(), imports: im}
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
	return c.vouchFor(ctx, func(slot int) bool {
		return slices.ContainsFunc(missed, func(name string) bool { return placeOf(name).slot == slot })
	})
}

// names returns the name of each key, all in one allocation.
func (c *cluster) names(keys []stores.Key) []string {
	size := 0
	for i := range keys {
		size += len(c.prefix) + len(wholeName+"128::") + len(keys[i].Space) + len(keys[i].Bytes)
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
		args = append(args, change(&b.Writes[0])...)
		send = c.conn.write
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
