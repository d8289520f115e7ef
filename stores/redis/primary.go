package redis

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/merge"
)

// primary is the store on a server that has all the keys, so that a script can
// name any of them.
type primary struct {
	conn   *conn
	prefix string
	// timed is set once a get has met an entry that expires. Until then, gets
	// do not ask for the time.
	timed atomic.Bool
	// singles merges concurrent gets of one key.
	singles *merge.Getter
	// owesSweep says that the store wrote entries that expire. Close then sweeps, or
	// programs that each end within an interval would pile them up for good.
	owesSweep atomic.Bool

	stopSweeper context.CancelFunc
	sweeper     sync.WaitGroup
}

func newPrimary(c *conn, config Config) *primary {
	ctx, cancel := context.WithCancel(context.Background())
	p := &primary{conn: c, prefix: config.prefix(), stopSweeper: cancel}
	p.singles = merge.New(p.getAll)
	if !config.ReadOnly {
		p.sweeper.Go(func() { p.sweepEvery(ctx, sweepInterval) })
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
	replies, err := p.conn.read(ctx, command{"SMEMBERS", p.spacesKey()})
	if err != nil {
		return nil, err
	}
	spaces, err := replies[0].AsStrSlice()
	slices.Sort(spaces)
	return spaces, err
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
		ctx, cancel := context.WithTimeout(context.Background(), lastSweep)
		defer cancel()
		_ = p.sweep(ctx) // what is left stays hidden until another store sweeps
	}
	p.conn.close()
	return nil
}
