package redis

import (
	"context"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// maxArgs is the most arguments of a command in a script. It is even, and well
// below the 8,000 that Lua's stack holds.
const maxArgs = 2000

func (p *primary) Commit(ctx context.Context, b *stores.Batch) error {
	c := p.newCall()
	c.args = make([]string, 0, 64+6*(len(b.Checks)+len(b.Writes)))
	c.add(hex.EncodeToString(emptyStamp[:]), strconv.Itoa(len(b.Checks)))
	for i := range b.Checks {
		c.addCheck(&b.Checks[i])
	}
	send := c.read
	if len(b.Writes) > 0 {
		c.addWrites(b.Writes)
		send = c.write
	}
	err := outcome(send(ctx, commitScript))
	if cause, ok := refusal(err, "TOOLARGE"); ok {
		cause, _, _ = strings.Cut(cause, " script: ") // the server adds where the script stopped
		return errs.New(stores.ErrTooLarge, "%s", cause)
	}
	if err == nil && slices.ContainsFunc(b.Writes, func(w stores.Write) bool { return w.Expires != 0 }) {
		p.owesSweep.Store(true)
	}
	return err
}

// outcome reads the reply of a script that commits.
func outcome(reply rueidis.RedisMessage, err error) error {
	if err != nil {
		return err
	}
	failed, err := reply.AsInt64()
	if err != nil || failed < 0 {
		return err
	}
	return &stores.CheckError{Index: int(failed)}
}

func (c *call) addCheck(check *stores.Check) {
	if check.Kind != stores.RangeUnchanged {
		c.add(demand(check), strconv.Itoa(c.place(check.Space)), string(check.Key))
		return
	}
	c.add("range")
	c.addRange(check.Space, check.Key, check.End, check.Reverse)
	c.add(demand(check))
}

// demand returns what meets in the scripts reads.
func demand(check *stores.Check) string {
	switch check.Kind {
	case stores.Absent:
		return "absent"
	case stores.Present:
		return "present"
	}
	return hex.EncodeToString(check.Stamp[:])
}

// changes are the writes to one space, as the arguments of commands.
type changes struct {
	space                 string
	values, order, expiry []string // for HSET and ZADD
	deleted               []string
	lasting               []string // keys that have no expiry afterwards
}

func (ch *changes) include(w *stores.Write) {
	key := string(w.Key)
	if w.Delete || w.Expires == 0 {
		ch.lasting = append(ch.lasting, key)
	} else {
		ch.expiry = append(ch.expiry, strconv.FormatInt(w.Expires, 10), key)
	}
	if w.Delete {
		ch.deleted = append(ch.deleted, key)
		return
	}
	ch.values = append(ch.values, key, encode(w))
	ch.order = append(ch.order, "0", key)
}

func bySpace(writes []stores.Write) (all []*changes) {
	found := map[string]*changes{}
	for i := range writes {
		w := &writes[i]
		if found[w.Space] == nil {
			found[w.Space] = &changes{space: w.Space}
			all = append(all, found[w.Space])
		}
		found[w.Space].include(w)
	}
	return all
}

// addWrites begins with a command that adds data, if any does, so that a server
// at its maxmemory refuses them all.
func (c *call) addWrites(writes []stores.Write) {
	all := bySpace(writes)
	var filled, expiring []string
	for _, ch := range all {
		if ch.values != nil {
			filled = append(filled, ch.space)
		}
		if ch.expiry != nil {
			expiring = append(expiring, ch.space)
		}
	}
	c.addCommand("SADD", spacesPlace, filled)
	c.addCommand("SADD", expiringPlace, expiring)
	for _, ch := range all {
		place := c.place(ch.space)
		c.addCommand("HSET", place+valuesOffset, ch.values)
		c.addCommand("ZADD", place+orderOffset, ch.order)
		c.addCommand("ZADD", place+expiryOffset, ch.expiry)
		c.addCommand("HDEL", place+valuesOffset, ch.deleted)
		c.addCommand("ZREM", place+orderOffset, ch.deleted)
		c.addCommand("ZREM", place+expiryOffset, ch.lasting)
	}
}

func (c *call) addCommand(name string, place int, args []string) {
	for part := range slices.Chunk(args, maxArgs) {
		c.add(name, strconv.Itoa(place), strconv.Itoa(len(part)))
		c.add(part...)
	}
}
