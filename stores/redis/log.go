package redis

import (
	"context"
	"iter"
	"strconv"

	"github.com/kvmap/kvmap/stores"
)

// logsChannel is where a commit publishes the name of each log that it appends to.
func (p *primary) logsChannel() string { return p.prefix + "logs" }

// FollowLog implements [stores.LogFollower].
func (p *primary) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return p.followers.Follow(ctx, p, start)
}

// subscribe is a serverlog.Subscribe.
func (p *primary) subscribe(ctx context.Context, ready func(), notify func(log string)) error {
	return p.conn.Subscribe(ctx, p.logsChannel(), ready, notify)
}

// addAppends adds the LOG command for a commit's entries in one log.
func (c *scriptCall) addAppends(entries []stores.Append) {
	log := entries[0].Log
	c.add("LOG", strconv.Itoa(c.keyIndex(log)), strconv.Itoa(2+3*len(entries)), c.logsChannel(), log)
	for _, a := range entries {
		stored := c.copies.value(&stores.Write{Value: a.Value, Expires: a.Expires})
		c.add(c.copies.key(a.Value[:stores.LogTagSize]), strconv.FormatInt(a.Expires, 10), stored)
	}
}

func appendExpires(a stores.Append) bool { return a.Expires != 0 }
