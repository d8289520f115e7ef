package redis

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/merge"
)

// primary is the store on a server that has all the keys, so that a script can
// name any of them.
type primary struct {
	conn   *conn
	prefix string
	// approval is shared with the background work.
	approval *approval
	// singles merges concurrent gets of one key.
	singles *merge.Getter
	// owesSweep says that the store wrote entries that expire. Close then sweeps, or
	// programs that each end within an interval would pile them up for good.
	owesSweep atomic.Bool

	stopSweeper context.CancelFunc
	sweeper     sync.WaitGroup
}

func newPrimary(c *conn, config Config, run string) *primary {
	ctx, cancel := context.WithCancel(context.Background())
	p := &primary{conn: c, prefix: config.prefix(), approval: &approval{config: config}, stopSweeper: cancel}
	p.approval.run.Store(&run)
	p.singles = merge.New(p.getAll)
	if !config.ReadOnly {
		p.sweeper.Go(func() { p.maintain(ctx) })
	}
	return p
}

func (p *primary) spacesKey() string             { return p.prefix + "spaces" }
func (p *primary) expiringKey() string           { return p.prefix + "expiring" }
func (p *primary) valuesKey(space string) string { return p.prefix + "values:" + space }

// The keys of a space, by their distance from its first among a script's KEYS.
const (
	valuesOffset = iota
	orderOffset
	expiryOffset
)

func (p *primary) keysOf(space string) []string {
	return []string{
		valuesOffset: p.valuesKey(space), orderOffset: p.prefix + "order:" + space, expiryOffset: p.prefix + "expiry:" + space,
	}
}

func (p *primary) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true,
		MaxKey: maxKey, MaxValue: maxValue, MaxBatchOps: maxBatchOps, MaxBatchBytes: 256 << 20,
	}
}

func (p *primary) Spaces(ctx context.Context) ([]string, error) {
	return p.members(ctx, p.spacesKey())
}

// members returns a set of spaces in order, which it reads in pages.
func (p *primary) members(ctx context.Context, set string) ([]string, error) {
	var spaces []string
	for cursor := "0"; ; {
		c := &call{primary: p, keys: []string{set}, args: []string{cursor}}
		reply, err := c.read(ctx, membersScript)
		if err != nil {
			return nil, err
		}
		page, err := reply.AsScanEntry()
		if err != nil {
			return nil, err
		}
		spaces = append(spaces, page.Elements...)
		if page.Cursor == 0 {
			slices.Sort(spaces)
			return slices.Compact(spaces), nil
		}
		cursor = strconv.FormatUint(page.Cursor, 10)
	}
}

func (p *primary) DropSpace(ctx context.Context, space string) error {
	c := p.newCall()
	c.place(space)
	c.add(space)
	_, err := c.write(ctx, dropScript)
	return err
}

func (p *primary) Close() error {
	p.stopSweeper()
	p.sweeper.Wait()
	p.singles.Wait()
	if p.owesSweep.Load() {
		p.sweepBeforeClose()
	}
	p.conn.close()
	return nil
}
