package redis

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

const (
	sweepInterval = time.Second
	// closeSweepTimeout bounds how long Close sweeps.
	closeSweepTimeout = time.Second
	// maxSweepSpaces is the most spaces in one request.
	maxSweepSpaces = 100
)

// maintain rechecks the server's settings and sweeps, every sweepInterval until ctx ends. Reads
// hide the expired entries that a sweep fails to remove.
func (p *primary) maintain(ctx context.Context) {
	background := &primary{conn: p.conn.InBackground(), prefix: p.prefix, serverCheck: p.serverCheck}
	log := expiry.SweepLog{Background: &p.reports}
	tick := time.Tick(sweepInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		p.serverCheck.recheck(ctx, background.conn)
		background.sweepAndLog(ctx, &log)
	}
}

// sweepBeforeClose leaves to other stores what it has no time for.
func (p *primary) sweepBeforeClose() {
	ctx, cancel := context.WithTimeout(context.Background(), closeSweepTimeout)
	defer cancel()
	p.sweepAndLog(ctx, &expiry.SweepLog{Background: &p.reports})
}

func (p *primary) sweepAndLog(ctx context.Context, log *expiry.SweepLog) {
	err := p.sweep(ctx, log.Background)
	if ctx.Err() != nil { // the sweep was interrupted, whatever its error says
		return
	}
	log.Report(ctx, err, slog.String("store", "redis"), slog.String("namespace", p.serverCheck.config.Namespace))
}

// sweep removes the expired entries. It returns the first error, and goes on past a
// space that the server refuses.
func (p *primary) sweep(ctx context.Context, reports *stores.Background) error {
	spaces, err := p.members(ctx, p.expiringKey())
	if err != nil {
		return err
	}
	var refused error
	for some := range slices.Chunk(spaces, maxSweepSpaces) {
		err := p.sweepSome(ctx, some, reports)
		if err != nil && !transport.IsServerError(err) {
			return err
		}
		refused = cmp.Or(refused, err)
	}
	return refused
}

// sweepSome runs sweep.lua until the spaces have no expired entries left.
func (p *primary) sweepSome(ctx context.Context, spaces []string, reports *stores.Background) error {
	c := p.newCall()
	for _, space := range spaces {
		c.keyIndex(space)
	}
	for {
		began := time.Now()
		reply, err := c.write(ctx, sweepScript)
		if err != nil {
			return err
		}
		numbers, err := reply.AsIntSlice()
		if err != nil {
			return err
		}
		if len(numbers) != 2 {
			return fmt.Errorf("a sweep's reply has %d numbers, not 2", len(numbers))
		}
		if removed := int(numbers[0]); removed > 0 {
			reports.Report(stores.Activity{Op: "sweep", Start: began, Entries: removed})
		}
		if more := numbers[1] == 1; !more {
			return nil
		}
	}
}
