package redis

import (
	"context"
	"strconv"
	"time"
)

const sweepInterval = time.Second

func (p *primary) startSweeper() {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	p.stopSweeper = func() { cancel(); <-stopped }
	go func() {
		defer close(stopped)
		for tick := time.Tick(sweepInterval); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-tick:
				_ = p.sweep(ctx) // what is left stays hidden until the next sweep
			}
		}
	}()
}

// sweep removes the expired entries, a batch at a time.
func (p *primary) sweep(ctx context.Context) error {
	spaces, err := p.members(ctx, p.expiringKey())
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
