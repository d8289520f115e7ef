package redis

import (
	"context"
	"slices"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/expiry"
)

// maxGet is the most keys in one request.
const maxGet = 10_000

func (p *primary) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if len(keys) == 1 {
		return p.singles.Get(ctx, keys, visit)
	}
	return p.getAll(ctx, keys, visit)
}

func (p *primary) getAll(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	for done := 0; done < len(keys); {
		n, err := p.getSome(ctx, keys[done:min(done+maxGet, len(keys))], func(i int, e stores.Entry) error { return visit(done+i, e) })
		if err != nil {
			return err
		}
		done += n
	}
	return nil
}

// getSome makes one request, and returns how many keys it has dealt with. It
// stops at an entry that expires if it did not ask for the time.
func (p *primary) getSome(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) (int, error) {
	now, replies, err := p.fetch(ctx, keys)
	if err != nil {
		return 0, err
	}
	var values []rueidis.RedisMessage
	for i := range keys {
		if len(values) == 0 {
			if values, err = replies[0].ToArray(); err != nil {
				return i, err
			}
			replies = replies[1:]
		}
		stored := &values[0]
		if values = values[1:]; stored.IsNil() {
			continue
		}
		e, err := decode(keys[i].Space, keys[i].Bytes, stored)
		switch {
		case err != nil:
			return i, err
		case e.Expires != 0 && now == 0:
			p.timed.Store(true)
			return i, nil
		case now.Passed(e.Expires):
			continue
		case keys[i].Stamp:
			e.Stamp = stampOf(&e)
		}
		if err := visit(i, e); err != nil {
			return i, err
		}
	}
	return len(keys), nil
}

// fetch returns the server's time or 0, and the replies to hmgets.
func (p *primary) fetch(ctx context.Context, keys []stores.Key) (expiry.Clock, []rueidis.RedisMessage, error) {
	commands := p.hmgets(keys)
	if !p.timed.Load() {
		replies, err := p.conn.read(ctx, commands...)
		return 0, replies, err
	}
	// The time comes first. A later one could hide an entry that was renewed in between.
	replies, err := p.conn.read(ctx, slices.Insert(commands, 0, command{"TIME"})...)
	if err != nil {
		return 0, nil, err
	}
	time, err := replies[0].AsIntSlice()
	if err != nil {
		return 0, nil, err
	}
	return expiry.Clock(time[0]*1000 + time[1]/1000), replies[1:], nil
}

// hmgets returns a command for each run of keys in one space.
func (p *primary) hmgets(keys []stores.Key) (commands []command) {
	size := 0
	for i := range keys {
		size += len(keys[i].Bytes)
	}
	var copies strings.Builder
	copies.Grow(size)
	args, first := make([]string, 0, 2+len(keys)), 0
	for i := range keys {
		k := &keys[i]
		if i == 0 || k.Space != keys[i-1].Space {
			first, args = len(args), append(args, "HMGET", p.valuesKey(k.Space))
		}
		copies.Write(k.Bytes)
		args = append(args, copies.String()[copies.Len()-len(k.Bytes):])
		if i == len(keys)-1 || k.Space != keys[i+1].Space {
			commands = append(commands, args[first:])
		}
	}
	return commands
}

func encode(w *stores.Write) string {
	return rueidis.BinaryString(expiry.Append(make([]byte, 0, expiry.StoredSize(w.Value, w.Expires)), w.Value, w.Expires))
}

func decode(space string, key []byte, reply *rueidis.RedisMessage) (stores.Entry, error) {
	stored, _ := reply.AsBytes() // empty for a key that is listed and has no value
	value, expires, ok := expiry.Split(stored)
	if !ok {
		return stores.Entry{}, errs.New(stores.ErrCorrupt, "space %s: an entry in Redis is damaged, or another program changed it", space)
	}
	return stores.Entry{Key: key, Value: value, Expires: expires}, nil
}
