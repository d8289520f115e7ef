package redis

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/serverlog"
	"github.com/kvmap/kvmap/stores/kit/logs"
	"github.com/kvmap/kvmap/stores/kit/merge"
	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

// primary is the store on a single primary server. That has all the keys, so one script can use any
// of them.
type primary struct {
	conn   *transport.Conn
	prefix string
	// serverCheck is shared with the background work.
	serverCheck *serverCheck
	// singleGets merges concurrent gets of one key.
	singleGets *merge.Getter
	followers  logs.Hub
	// wroteExpiring says that the store wrote entries that expire, so Close must sweep. Otherwise a
	// program that always exits before the first sweep would never remove them.
	wroteExpiring atomic.Bool
	// readExpiring says that a get of one key has met an entry that expires.
	readExpiring atomic.Bool

	reports     stores.Background
	stopSweeper context.CancelFunc
	sweeper     sync.WaitGroup
}

func newPrimary(c *transport.Conn, config Config, runID string) *primary {
	ctx, cancel := context.WithCancel(context.Background())
	p := &primary{conn: c, prefix: config.prefix(), serverCheck: &serverCheck{config: config}, stopSweeper: cancel}
	p.serverCheck.approved.Store(&approvedServer{runID: runID})
	p.singleGets = merge.New(p.getAll)
	p.followers.Listen = serverlog.Listen(&p.followers, p, p.subscribe, &p.reports)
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

func (p *primary) spaceKeys(space string) []string {
	return []string{
		valuesOffset: p.valuesKey(space),
		orderOffset:  p.prefix + "order:" + space,
		expiryOffset: p.prefix + "expiry:" + space,
	}
}

func (p *primary) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		CountsAtOnce: true,
		Ordered:      true, Atomic: true, Logs: true,
		MaxKey: maxKey, MaxValue: maxValue, MaxBatchOps: maxBatchOps, MaxBatchBytes: 256 << 20,
	}
}

func (p *primary) Spaces(ctx context.Context) ([]string, error) {
	return p.members(ctx, p.spacesKey())
}

// members returns the sorted names in a Redis set of spaces, which it reads in pages.
func (p *primary) members(ctx context.Context, set string) ([]string, error) {
	var spaces []string
	cursor := "0"
	for {
		c := &scriptCall{primary: p, keys: []string{set}, args: []string{cursor}}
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
	c.keyIndex(space)
	c.add(space)
	_, err := c.write(ctx, dropScript)
	p.followers.Wake(space)
	return err
}

func (p *primary) Close() error {
	p.followers.Close()
	p.stopSweeper()
	p.sweeper.Wait()
	p.singleGets.Wait()
	if p.wroteExpiring.Load() {
		p.sweepBeforeClose()
	}
	p.conn.Close()
	return nil
}

// ReportTo implements [stores.Reporter].
func (p *primary) ReportTo(receive func(stores.Activity)) { p.reports.ReportTo(receive) }
