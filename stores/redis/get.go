package redis

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
)

// maxGet is the most keys in one request.
const maxGet = 10_000

func (p *primary) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	if len(keys) != 1 {
		return p.getAll(ctx, keys, visit)
	}
	for {
		// A merged request does not have its callers' deadlines.
		err := p.singles.Get(ctx, keys, visit)
		if !timedOutEarly(ctx, err) {
			return err
		}
	}
}

func (p *primary) getAll(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	ask := maxGet
	for done := 0; done < len(keys); {
		n, err := p.getSome(ctx, firstKeys(keys[done:], ask), func(i int, e stores.Entry) error { return visit(done+i, e) })
		if err != nil {
			return err
		}
		done += n
		// Where values are large, most of a full request's keys would be sent in vain.
		ask = min(4*n, maxGet)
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

// getSome makes one request, and returns how many keys it has dealt with.
func (p *primary) getSome(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) (int, error) {
	reply, err := p.getCall(keys).read(ctx, getScript)
	if err != nil {
		return 0, err
	}
	time, values, err := cutNumber(&reply)
	if err != nil {
		return 0, err
	}
	now := expiry.Clock(time)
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

// getCall returns what get.lua reads.
func (p *primary) getCall(keys []stores.Key) *call {
	size := 0
	for i := range keys {
		size += len(keys[i].Bytes)
	}
	var copies strings.Builder
	copies.Grow(size)
	c := &call{primary: p, args: make([]string, 0, 2+len(keys))}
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

func encode(w *stores.Write) string {
	return rueidis.BinaryString(expiry.Append(make([]byte, 0, expiry.StoredSize(w.Value, w.Expires)), w.Value, w.Expires))
}

// storedBytes is empty for a key that has no value.
func storedBytes(reply *rueidis.RedisMessage) []byte {
	stored, _ := reply.AsBytes() // the error is for nil
	return stored
}

func decode(space string, key []byte, reply *rueidis.RedisMessage) (stores.Entry, error) {
	value, expires, ok := expiry.Split(storedBytes(reply))
	if !ok {
		return stores.Entry{}, errs.New(stores.ErrCorrupt, "space %s: an entry in Redis is damaged, or another program changed it", space)
	}
	return stores.Entry{Key: key, Value: value, Expires: expires}, nil
}
