package redis

import (
	"context"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

// maxGet is the most keys in one request.
const maxGet = 10_000

func (p *primary) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if len(keys) != 1 {
		return p.getAll(ctx, keys, visit)
	}
	for {
		// A merged request does not carry its callers' deadlines, so it may time out before this one.
		err := p.singleGets.Get(ctx, keys, visit)
		if !transport.TimedOutEarly(ctx, err) {
			return err
		}
	}
}

// getAll reads the keys in as many requests as their number and the size of their values need.
func (p *primary) getAll(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	maxKeys := maxGet
	for done := 0; done < len(keys); {
		some := firstKeys(keys[done:], maxKeys)
		n, err := p.getSome(ctx, some, func(i int, e stores.Entry) error { return visit(done+i, e) })
		if err != nil {
			return err
		}
		done += n
		// A reply ends when its page is full. With large values, most keys of a full request would be sent
		// in vain.
		maxKeys = min(4*n, maxGet)
	}
	return nil
}

// firstKeys returns as many keys as fit in one request, up to n and at least one.
func firstKeys(keys []stores.Key, n int) []stores.Key {
	keys = keys[:min(n, len(keys))]
	size := 0
	for i := range keys {
		size += len(keys[i].Bytes)
		if size >= maxPageBytes {
			return keys[:i+1]
		}
	}
	return keys
}

// getSome makes one request, and returns how many of the keys the reply covered.
func (p *primary) getSome(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) (int, error) {
	now, values, err := p.fetch(ctx, keys)
	if err != nil {
		return 0, err
	}
	for i := range values {
		if values[i].IsNil() {
			continue
		}
		e, err := decode(keys[i].Space, keys[i].Bytes, &values[i])
		if err != nil {
			return 0, err
		}
		if now.Passed(e.Expires) {
			continue
		}
		if keys[i].Stamp {
			e.Stamp = stampOf(&e)
		}
		if err := visit(i, e); err != nil {
			return 0, err
		}
	}
	return len(values), nil
}

// fetch returns the stored values of the first keys, at least one, and the server's time. That may be
// 0 if no value expires.
func (p *primary) fetch(ctx context.Context, keys []stores.Key) (expiry.Clock, []rueidis.RedisMessage, error) {
	if len(keys) == 1 {
		return p.fetchOne(ctx, &keys[0])
	}
	// Only a script can end a reply when its page is full.
	var now expiry.Clock
	send := func(ctx context.Context, cmd transport.Command) (reply rueidis.RedisMessage, err error) {
		now, reply, err = p.readWithTime(ctx, cmd)
		return reply, err
	}
	c := p.getCall(keys)
	reply, err := getScript.run(ctx, send, c.keys, c.args)
	if err != nil {
		return 0, nil, err
	}
	values, err := reply.ToArray()
	return now, values, err
}

// fetchOne does not ask for the time until the store has met a value that expires.
func (p *primary) fetchOne(ctx context.Context, key *stores.Key) (expiry.Clock, []rueidis.RedisMessage, error) {
	cmd := transport.Command{"HGET", p.valuesKey(key.Space), string(key.Bytes)}
	if !p.readExpiring.Load() {
		values, err := p.readApproved(ctx, cmd)
		if err != nil {
			return 0, nil, err
		}
		if _, expires, _ := expiry.Split(storedBytes(&values[0])); expires == 0 {
			return 0, values, nil
		}
		p.readExpiring.Store(true)
	}
	now, value, err := p.readWithTime(ctx, cmd)
	return now, []rueidis.RedisMessage{value}, err
}

// readWithTime returns the server's time and the reply to a command. The time is taken first, since
// a later one could hide an entry that was renewed in between.
func (p *primary) readWithTime(ctx context.Context, cmd transport.Command) (expiry.Clock, rueidis.RedisMessage, error) {
	replies, err := p.readApproved(ctx, transport.Command{"TIME"}, cmd)
	if err != nil {
		return 0, rueidis.RedisMessage{}, err
	}
	parts, err := replies[0].AsIntSlice() // seconds and microseconds
	if err != nil {
		return 0, rueidis.RedisMessage{}, err
	}
	return expiry.Clock(parts[0]*1000 + parts[1]/1000), replies[1], nil
}

// getCall returns the KEYS and ARGV of get.lua.
func (p *primary) getCall(keys []stores.Key) *scriptCall {
	size := 0
	for i := range keys {
		size += len(keys[i].Bytes)
	}
	c := &scriptCall{primary: p, args: make([]string, 0, 2+len(keys)), copies: make(argBuffer, 0, size)}
	for len(keys) > 0 {
		n := 1
		for n < len(keys) && keys[n].Space == keys[0].Space {
			n++
		}
		c.keys = append(c.keys, p.valuesKey(keys[0].Space))
		c.add(strconv.Itoa(n))
		for i := range n {
			c.add(c.copies.key(keys[i].Bytes))
		}
		keys = keys[n:]
	}
	return c
}
