package redis

import (
	"context"
	"strconv"
	"strings"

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
	reply, err := p.getCall(keys).read(ctx, getScript)
	if err != nil {
		return 0, err
	}
	serverTime, values, err := splitLeadingInt(&reply)
	if err != nil {
		return 0, err
	}
	now := expiry.Clock(serverTime)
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

// getCall returns the KEYS and ARGV of get.lua. It copies all the keys into one allocation.
func (p *primary) getCall(keys []stores.Key) *scriptCall {
	size := 0
	for i := range keys {
		size += len(keys[i].Bytes)
	}
	var copies strings.Builder
	copies.Grow(size)
	c := &scriptCall{primary: p, args: make([]string, 0, 2+len(keys))}
	for len(keys) > 0 {
		n := 1
		for n < len(keys) && keys[n].Space == keys[0].Space {
			n++
		}
		c.keys = append(c.keys, p.valuesKey(keys[0].Space))
		c.add(strconv.Itoa(n))
		for i := range n {
			start := copies.Len()
			copies.Write(keys[i].Bytes)
			c.add(copies.String()[start:])
		}
		keys = keys[n:]
	}
	return c
}
