package redis

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"
)

const (
	sweepInterval = time.Second
	// lastSweep bounds how long Close sweeps.
	lastSweep = time.Second
	// sweepSpaces is the most spaces in one request.
	sweepSpaces = 100
	// sweepLogInterval is how often a sweep that keeps failing is logged.
	sweepLogInterval = time.Minute
)

// maintain reviews the server's settings and sweeps, until ctx ends. Entries that a
// sweep fails to remove stay hidden until the next.
func (p *primary) maintain(ctx context.Context) {
	background := &primary{conn: p.conn.inBackground(), prefix: p.prefix, approval: p.approval}
	var logged time.Time
	for tick := time.Tick(sweepInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		p.approval.review(ctx, background.conn)
		err := background.sweep(ctx)
		if err != nil && ctx.Err() == nil && time.Since(logged) >= sweepLogInterval {
			p.logFailedSweep(err)
			logged = time.Now()
		}
	}
}

// sweepBeforeClose leaves to other stores what it has no time for.
func (p *primary) sweepBeforeClose() {
	ctx, cancel := context.WithTimeout(context.Background(), lastSweep)
	defer cancel()
	err := p.sweep(ctx)
	if err != nil && ctx.Err() == nil {
		p.logFailedSweep(err)
	}
}

func (p *primary) logFailedSweep(err error) {
	slog.Error("kvmap: expired entries could not be deleted", "store", "redis", "namespace", p.approval.config.Namespace, "error", err)
}

// sweep removes the expired entries. It returns the first error, and goes on past a
// space that the server refuses.
func (p *primary) sweep(ctx context.Context) error {
	spaces, err := p.members(ctx, p.expiringKey())
	if err != nil {
		return err
	}
	var refused error
	for some := range slices.Chunk(spaces, sweepSpaces) {
		err := p.sweepSome(ctx, some)
		if err != nil && !answered(err) {
			return err
		}
		refused = cmp.Or(refused, err)
	}
	return refused
}

func (p *primary) sweepSome(ctx context.Context, spaces []string) error {
	c := p.newCall()
	for _, space := range spaces {
		c.place(space)
	}
	for {
		reply, err := c.write(ctx, sweepScript)
		if err != nil {
			return err
		}
		more, err := reply.AsBool()
		if err != nil || !more {
			return err
		}
	}
}
