package redis

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// maxScanRanges bounds how long one request keeps the server from other work.
const maxScanRanges = 2000

func (p *primary) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return remote.Scan(ctx, p, ranges, visit)
}

// Pages implements [remote.Pager] with scan.lua.
func (p *primary) Pages(ctx context.Context, ranges []stores.Range) ([]remote.Page, error) {
	c := p.newCall()
	c.add(strconv.Itoa(remote.MaxPage))
	for _, r := range ranges[:min(len(ranges), maxScanRanges)] {
		c.addRange(r.Space, r.Start, r.End, r.Reverse)
		c.add(strconv.Itoa(r.Limit))
	}
	reply, err := c.read(ctx, scanScript)
	if err != nil {
		return nil, err
	}
	now, parts, err := splitLeadingInt(&reply)
	if err != nil {
		return nil, err
	}
	pages := make([]remote.Page, len(parts))
	for i := range pages {
		pages[i], err = decodePage(ranges[i].Space, &parts[i])
		if err != nil {
			return nil, err
		}
		pages[i].Now = expiry.Clock(now)
	}
	return pages, nil
}

// splitLeadingInt splits an array reply into its first element, an integer, and the rest.
func splitLeadingInt(reply *rueidis.RedisMessage) (int64, []rueidis.RedisMessage, error) {
	parts, err := reply.ToArray()
	if err != nil {
		return 0, nil, err
	}
	n, err := parts[0].AsInt64()
	return n, parts[1:], err
}

// decodePage reads one range's part of the reply of scan.lua.
func decodePage(space string, reply *rueidis.RedisMessage) (remote.Page, error) {
	more, parts, err := splitLeadingInt(reply)
	if err != nil {
		return remote.Page{}, err
	}
	page := remote.Page{More: more == 1, Stamp: emptyStamp}
	for pair := range slices.Chunk(parts, 2) {
		keys, keysErr := pair[0].ToArray()
		values, valuesErr := pair[1].ToArray()
		if err := errors.Join(keysErr, valuesErr); err != nil {
			return remote.Page{}, err
		}
		page.Entries = slices.Grow(page.Entries, len(keys))
		for i := range keys {
			key, _ := keys[i].AsBytes() // members are strings
			e, err := decode(space, key, &values[i])
			if err != nil {
				return remote.Page{}, err
			}
			page.Entries = append(page.Entries, e)
		}
	}
	return page, nil
}

func (p *primary) Count(ctx context.Context, r stores.Range) (int, error) {
	total := 0
	for {
		n, resume, err := p.countSome(ctx, r)
		if err != nil {
			return 0, err
		}
		total += n
		if r.Limit > 0 && total >= r.Limit {
			return r.Limit, nil
		}
		if resume == nil {
			return total, nil
		}
		if r.AtOnce {
			return 0, stores.ErrNoSnapshots
		}
		// countSome goes upwards, so the rest of a reverse range becomes a forward one.
		r.Start, r.End = r.Bounds()
		r.Reverse = false
		r.Resume = resume
	}
}

// countSome counts upwards from the range's start. It returns the last key counted, or
// nil at the range's end.
func (p *primary) countSome(ctx context.Context, r stores.Range) (n int, resume []byte, err error) {
	c := p.newCall()
	start, end := r.Bounds()
	c.addRange(r.Space, start, end, false)
	reply, err := c.read(ctx, countScript)
	if err != nil {
		return 0, nil, err
	}
	count, rest, err := splitLeadingInt(&reply)
	if err != nil || len(rest) == 0 {
		return int(count), nil, err
	}
	resume, err = rest[0].AsBytes()
	return int(count), resume, err
}
