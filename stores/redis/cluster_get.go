package redis

import (
	"context"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

// maxClusterReply bounds the bytes of values that the shards send for one request, unless
// that is for a single value. No script can count them, since the keys span slots.
const maxClusterReply = 32 << 20

// visitReply receives the reply for names[i], and reports whether to go on.
type visitReply func(i int, reply *rueidis.RedisMessage) (more bool, err error)

// readValues visits the stored value of each name in order, or an empty reply if there is none. To
// bound the reply, it first reads only an equal share of maxClusterReply from each value. A value
// that fills its share may be longer, and is read again in full.
func (c *cluster) readValues(ctx context.Context, names []string, visit visitReply) (more bool, err error) {
	if len(names) == 1 {
		return c.runOnEach(ctx, "GET", names, visit)
	}
	share := maxClusterReply / len(names)
	replies, err := c.conn.Read(ctx, commandsOn("GETRANGE", names, "0", strconv.Itoa(share-1))...)
	if err != nil {
		return false, err
	}
	var long longValues
	for i := range replies {
		if len(storedBytes(&replies[i])) == share {
			long.names = append(long.names, names[i])
		}
	}
	for i := range replies {
		reply := &replies[i]
		if len(storedBytes(reply)) == share {
			reply, err = long.next(ctx, c.conn)
			if err != nil {
				return false, err
			}
		}
		more, err := visit(i, reply)
		if err != nil || !more {
			return false, err
		}
	}
	return true, nil
}

// longValues reads values in order, as many at a time as fit in maxClusterReply.
type longValues struct {
	names   []string               // not yet read
	lengths []rueidis.RedisMessage // of their values, or nil before the first read
	fetched []rueidis.RedisMessage // read, and not yet returned by next
}

func (l *longValues) next(ctx context.Context, c *transport.Conn) (*rueidis.RedisMessage, error) {
	if len(l.fetched) == 0 {
		if err := l.readMore(ctx, c); err != nil {
			return nil, err
		}
	}
	reply := &l.fetched[0]
	l.fetched = l.fetched[1:]
	return reply, nil
}

func (l *longValues) readMore(ctx context.Context, c *transport.Conn) error {
	if l.lengths == nil {
		lengths, err := c.Read(ctx, commandsOn("STRLEN", l.names)...)
		if err != nil {
			return err
		}
		l.lengths = lengths
	}
	n := 0
	var total int64
	for ; n < len(l.names); n++ {
		length, err := l.lengths[n].AsInt64()
		if err != nil {
			return err
		}
		total += length
		if n > 0 && total > maxClusterReply {
			break
		}
	}
	values, err := c.Read(ctx, commandsOn("GET", l.names[:n])...)
	if err != nil {
		return err
	}
	l.fetched = values
	l.names = l.names[n:]
	l.lengths = l.lengths[n:]
	return nil
}

// runOnEach runs a command on each name, and visits the replies until visit returns false.
func (c *cluster) runOnEach(ctx context.Context, verb string, names []string, visit visitReply) (more bool, err error) {
	replies, err := c.conn.Read(ctx, commandsOn(verb, names)...)
	if err != nil {
		return false, err
	}
	for i := range replies {
		more, err := visit(i, &replies[i])
		if err != nil || !more {
			return false, err
		}
	}
	return true, nil
}

// commandsOn returns a command for each name. The client pipelines those of one shard.
func commandsOn(verb string, names []string, args ...string) []transport.Command {
	words := make([]string, 0, (2+len(args))*len(names))
	commands := make([]transport.Command, len(names))
	for i, name := range names {
		start := len(words)
		words = append(words, verb, name)
		words = append(words, args...)
		commands[i] = words[start:]
	}
	return commands
}
