package redis

import (
	"context"
	"strconv"
	"time"
)

const (
	sweepInterval = time.Second
	// lastSweep bounds how long Close sweeps.
	lastSweep = time.Second
)

// sweepEvery sweeps until ctx ends. What fails stays hidden until the next time.
func (p *primary) sweepEvery(ctx context.Context, interval time.Duration) {
	// Two commands at once switch a connection to pipelining for good, which
	// slows a lone caller. The writes of a borrowed client go over another.
	aside := &primary{conn: &conn{client: p.conn.client}, prefix: p.prefix}
	for tick := time.Tick(interval); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-tick:
			_ = aside.sweep(ctx)
		}
	}
}

// sweep removes the expired entries, a batch at a time.
func (p *primary) sweep(ctx context.Context) error {
	listed, err := p.conn.write(ctx, command{"SMEMBERS", p.expiringKey()})
	if err != nil {
		return err
	}
	spaces, err := listed.AsStrSlice()
	if err != nil || len(spaces) == 0 {
		return err
	}
	c := p.newCall()
	c.add(strconv.Itoa(maxArgs))
	for _, space := range spaces {
		c.place(space)
	}
	for {
		reply, err := c.write(ctx, sweepScript)
		if err != nil {
			return err
		}
		if removed, err := reply.AsInt64(); err != nil || removed < maxArgs {
			return err
		}
	}
}
