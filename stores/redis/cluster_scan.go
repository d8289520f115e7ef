package redis

import (
	"context"
	"maps"
	"slices"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

const (
	// listPage is how many names to ask for where the caller sets no lower limit.
	listPage = 1000
	// fetchPage is the most values that a scan holds at once.
	fetchPage = 256
)

func (c *cluster) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	if slices.ContainsFunc(ranges, needsOrder) {
		return nil, errUnordered
	}
	scanned := make([]stores.Scanned, len(ranges))
	for i, r := range ranges {
		var err error
		if scanned[i].Resume, err = c.scan(ctx, r, func(e stores.Entry) (bool, error) { return visit(i, e) }); err != nil {
			return nil, err
		}
	}
	return scanned, nil
}

var errUnordered = errs.New(stores.ErrUnsupported, "a Redis Cluster scans whole spaces only: no bound, reverse order or stamp of a range")

func needsOrder(r stores.Range) bool { return len(r.Start)+len(r.End) > 0 || r.Reverse || r.Stamp }

// scan resumes from the last key visited, whose place no event in the cluster changes.
func (c *cluster) scan(ctx context.Context, r stores.Range, visit func(stores.Entry) (bool, error)) (resume []byte, err error) {
	skip := len(c.name(r.Space, nil))
	left := r.Limit
	err = c.each(ctx, c.readValues, r, func(name string, reply *rueidis.RedisMessage) (bool, error) {
		if len(storedBytes(reply)) == 0 {
			return true, nil
		}
		e, err := decode(r.Space, []byte(name[skip:]), reply)
		if err != nil {
			return false, err
		}
		more, err := visit(e)
		left--
		if !more || left == 0 {
			resume = e.Key
		}
		return resume == nil, err
	})
	return resume, err
}

// Count asks after each name, since a listing has keys that have expired.
func (c *cluster) Count(ctx context.Context, r stores.Range) (n int, err error) {
	if needsOrder(r) {
		return 0, errUnordered
	}
	err = c.each(ctx, c.running("EXISTS"), r, func(_ string, reply *rueidis.RedisMessage) (bool, error) {
		found, err := reply.AsInt64()
		n += int(found)
		return r.Limit <= 0 || n < r.Limit, err
	})
	return n, err
}

func (c *cluster) DropSpace(ctx context.Context, space string) error {
	return c.each(ctx, c.running("UNLINK"), stores.Range{Space: space}, func(string, *rueidis.RedisMessage) (bool, error) { return true, nil })
}

// nameRequest asks something of each name, and visits the replies until visit returns false.
type nameRequest func(ctx context.Context, names []string, visit visitReply) (more bool, err error)

func (c *cluster) running(verb string) nameRequest {
	return func(ctx context.Context, names []string, visit visitReply) (bool, error) {
		return c.runOnEach(ctx, verb, names, visit)
	}
}

// each makes a request for the range's keys, and visits the replies until visit returns false.
func (c *cluster) each(ctx context.Context, request nameRequest, r stores.Range, visit func(string, *rueidis.RedisMessage) (bool, error)) error {
	size := listPage
	after := place{}
	if r.Limit > 0 {
		size = min(r.Limit, size)
	}
	if len(r.Resume) > 0 {
		after = placeOf(c.name(r.Space, r.Resume))
	}
	for places, err := range c.walk(ctx, c.name(r.Space, nil), after, size) {
		if err != nil {
			return err
		}
		for some := range slices.Chunk(places, min(size, fetchPage)) {
			names := make([]string, len(some))
			for i, p := range some {
				names[i] = p.name
			}
			more, err := request(ctx, names, func(i int, reply *rueidis.RedisMessage) (bool, error) { return visit(names[i], reply) })
			if err != nil || !more {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) Spaces(ctx context.Context) ([]string, error) {
	prefix := c.prefix + wholeName
	spaces := map[string]bool{}
	for places, err := range c.walk(ctx, prefix, place{}, listPage) {
		if err != nil {
			return nil, err
		}
		for _, p := range places {
			if space, ok := spaceOf(p.name[len(prefix):]); ok {
				spaces[space] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(spaces)), nil
}
