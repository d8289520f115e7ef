package redis

import (
	"context"
	"strconv"

	"github.com/redis/rueidis"
)

// maxClusterReply bounds the bytes of values that the shards send for one request, unless
// that is for a single value. No script can count them, since the keys span slots.
const maxClusterReply = 32 << 20

// visitReply is given the reply for the name at place i, and reports whether to go on.
type visitReply func(i int, reply *rueidis.RedisMessage) (more bool, err error)

// readValues visits the stored value of each name in order, or an empty reply if there is
// none. Each name gets an equal share of one request, and longer values are read again.
func (c *cluster) readValues(ctx context.Context, names []string, visit visitReply) (more bool, err error) {
	if len(names) == 1 {
		return c.runOnEach(ctx, "GET", names, visit)
	}
	share := maxClusterReply / len(names)
	replies, err := c.conn.read(ctx, commandsOn("GETRANGE", names, "0", strconv.Itoa(share-1))...)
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
	// names are yet to be read, and lengths are theirs.
	names   []string
	lengths []rueidis.RedisMessage
	read    []rueidis.RedisMessage
}

func (l *longValues) next(ctx context.Context, c *conn) (*rueidis.RedisMessage, error) {
	if len(l.read) == 0 {
		if err := l.readMore(ctx, c); err != nil {
			return nil, err
		}
	}
	reply := &l.read[0]
	l.read = l.read[1:]
	return reply, nil
}

func (l *longValues) readMore(ctx context.Context, c *conn) (err error) {
	if l.lengths == nil {
		l.lengths, err = c.read(ctx, commandsOn("STRLEN", l.names)...)
		if err != nil {
			return err
		}
	}
	n := 0
	for total := int64(0); n < len(l.names); n++ {
		length, err := l.lengths[n].AsInt64()
		if err != nil {
			return err
		}
		total += length
		if n > 0 && total > maxClusterReply {
			break
		}
	}
	l.read, err = c.read(ctx, commandsOn("GET", l.names[:n])...)
	l.names = l.names[n:]
	l.lengths = l.lengths[n:]
	return err
}

// runOnEach runs a command on each name, and visits the replies until visit returns false.
func (c *cluster) runOnEach(ctx context.Context, verb string, names []string, visit visitReply) (more bool, err error) {
	replies, err := c.conn.read(ctx, commandsOn(verb, names)...)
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
func commandsOn(verb string, names []string, args ...string) []command {
	words := make([]string, 0, (2+len(args))*len(names))
	commands := make([]command, len(names))
	for i, name := range names {
		start := len(words)
		words = append(words, verb, name)
		words = append(words, args...)
		commands[i] = words[start:]
	}
	return commands
}
