package redis

import (
	"context"
	"maps"
	"slices"

	"github.com/redis/rueidis"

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
		resume, err := c.scan(ctx, r, func(e stores.Entry) (bool, error) { return visit(i, e) })
		if err != nil {
			return nil, err
		}
		scanned[i].Resume = resume
	}
	return scanned, nil
}

var errUnordered = stores.Errorf(stores.ErrUnsupported,
	"a Redis Cluster scans whole spaces only: no bound, reverse order or stamp of a range")

func needsOrder(r stores.Range) bool { return len(r.Start)+len(r.End) > 0 || r.Reverse || r.Stamp }

// scan visits one range, and returns the last key visited if it stopped early. That key is enough
// to resume from, since its position is the same whatever happens to the cluster.
func (c *cluster) scan(ctx context.Context, r stores.Range, visit func(stores.Entry) (bool, error)) (resume []byte, err error) {
	prefixLen := len(c.name(r.Space, nil))
	left := r.Limit
	err = c.forEachName(ctx, c.readValues, r, func(name string, reply *rueidis.RedisMessage) (bool, error) {
		if len(storedBytes(reply)) == 0 {
			return true, nil
		}
		e, err := decode(r.Space, []byte(name[prefixLen:]), reply)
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

// Count runs EXISTS on each name, since a listing includes keys that have expired.
func (c *cluster) Count(ctx context.Context, r stores.Range) (n int, err error) {
	if needsOrder(r) {
		return 0, errUnordered
	}
	err = c.forEachName(ctx, c.commandRequest("EXISTS"), r, func(_ string, reply *rueidis.RedisMessage) (bool, error) {
		found, err := reply.AsInt64()
		n += int(found)
		return r.Limit <= 0 || n < r.Limit, err
	})
	return n, err
}

func (c *cluster) DropSpace(ctx context.Context, space string) error {
	ignoreReply := func(string, *rueidis.RedisMessage) (bool, error) { return true, nil }
	return c.forEachName(ctx, c.commandRequest("UNLINK"), stores.Range{Space: space}, ignoreReply)
}

// nameRequest sends a command for each name, and visits the replies until visit returns false.
type nameRequest func(ctx context.Context, names []string, visit visitReply) (more bool, err error)

// commandRequest returns the request that runs a command without arguments on each name.
func (c *cluster) commandRequest(verb string) nameRequest {
	return func(ctx context.Context, names []string, visit visitReply) (bool, error) {
		return c.runOnEach(ctx, verb, names, visit)
	}
}

// forEachName lists the names in a range and makes the request for them, a page at a time. It
// visits the replies until visit returns false.
func (c *cluster) forEachName(
	ctx context.Context, request nameRequest, r stores.Range, visit func(string, *rueidis.RedisMessage) (bool, error),
) error {
	size := listPage
	after := position{}
	if r.Limit > 0 {
		size = min(r.Limit, size)
	}
	if len(r.Resume) > 0 {
		after = positionOf(c.name(r.Space, r.Resume))
	}
	for positions, err := range c.listNames(ctx, c.name(r.Space, nil), after, size) {
		if err != nil {
			return err
		}
		for some := range slices.Chunk(positions, min(size, fetchPage)) {
			names := make([]string, len(some))
			for i, p := range some {
				names[i] = p.name
			}
			more, err := request(ctx, names, func(i int, reply *rueidis.RedisMessage) (bool, error) {
				return visit(names[i], reply)
			})
			if err != nil || !more {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) Spaces(ctx context.Context) ([]string, error) {
	prefix := c.prefix + emptyHashTag
	spaces := map[string]bool{}
	for positions, err := range c.listNames(ctx, prefix, position{}, listPage) {
		if err != nil {
			return nil, err
		}
		for _, p := range positions {
			if space, ok := spaceOf(p.name[len(prefix):]); ok {
				spaces[space] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(spaces)), nil
}
