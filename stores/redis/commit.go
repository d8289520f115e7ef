package redis

import (
	"context"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/serverlog"
	"github.com/kvmap/kvmap/stores/kit/expiry"
	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

// maxArgs is the most arguments of a command in a script. It is even, and well
// below the 8,000 that Lua's stack holds.
const maxArgs = 2000

// Commit runs commit.lua, which describes the arguments that are built here.
func (p *primary) Commit(ctx context.Context, b *stores.Batch) error {
	c := p.newCall()
	c.args = make([]string, 0, 64+3*(len(b.Checks)+len(b.Writes)+len(b.Appends)))
	c.copies = make(argBuffer, 0, copiedSize(b))
	c.add(hex.EncodeToString(emptyStamp[:]), strconv.Itoa(len(b.Checks)))
	for i := range b.Checks {
		c.addCheck(&b.Checks[i])
	}
	send := c.read
	if len(b.Writes) > 0 {
		c.addWrites(b.Writes, serverlog.ByLog(b.Appends))
		send = c.write
	}
	err := commitResult(send(ctx, commitScript))
	if cause, ok := scriptError(err, "TOOLARGE"); ok {
		return stores.Errorf(stores.ErrTooLarge, "%s", cause)
	}
	if cause, ok := scriptError(err, "CORRUPT"); ok {
		return stores.Errorf(stores.ErrCorrupt, "%s", cause)
	}
	if err != nil {
		return err
	}
	if slices.ContainsFunc(b.Writes, func(w stores.Write) bool { return w.Expires != 0 }) || slices.ContainsFunc(b.Appends, appendExpires) {
		p.wroteExpiring.Store(true)
	}
	p.followers.WakeAppended(b.Appends)
	return nil
}

// scriptError returns the text of an error that a script has raised with code.
func scriptError(err error, code string) (cause string, ok bool) {
	cause, ok = transport.ErrorText(err, code)
	cause, _, _ = strings.Cut(cause, " script: ") // the server adds where the script stopped
	return cause, ok
}

// copiedSize returns the bytes in a batch's keys and stored values.
func copiedSize(b *stores.Batch) int {
	size := 0
	for i := range b.Checks {
		size += len(b.Checks[i].Key)
	}
	for i := range b.Writes {
		w := &b.Writes[i]
		size += len(w.Key) + expiry.StoredSize(w.Value, w.Expires)
	}
	for i := range b.Appends {
		a := &b.Appends[i]
		size += stores.LogTagSize + expiry.StoredSize(a.Value, a.Expires)
	}
	return size
}

// commitResult turns the reply of a commit script into Commit's error. The reply is the index of
// the first check that failed, or -1.
func commitResult(reply rueidis.RedisMessage, err error) error {
	if err != nil {
		return err
	}
	failed, err := reply.AsInt64()
	if err != nil || failed < 0 {
		return err
	}
	return &stores.CheckError{Index: int(failed)}
}

func (c *scriptCall) addCheck(check *stores.Check) {
	if check.Kind != stores.RangeUnchanged {
		c.add(expectation(check), strconv.Itoa(c.keyIndex(check.Space)), c.copies.key(check.Key))
		return
	}
	c.add("range")
	c.addRange(check.Space, check.Key, check.End, check.Reverse)
	c.add(expectation(check))
}

// expectation returns what a check expects, as check_holds in checks.lua takes it: "absent",
// "present" or a stamp in hexadecimal.
func expectation(check *stores.Check) string {
	switch check.Kind {
	case stores.Absent:
		return "absent"
	case stores.Present:
		return "present"
	}
	return hex.EncodeToString(check.Stamp[:])
}

// spaceWrites holds the writes to one space, as the arguments of Redis commands.
type spaceWrites struct {
	space         string
	values        []string // for HSET: key, value, ...
	expiry        []string // for ZADD: expiry, key, ...
	deleted       []string // keys
	withoutExpiry []string // keys that are deleted, or written with no expiry
}

func (sw *spaceWrites) add(w *stores.Write, copies *argBuffer) {
	key := copies.key(w.Key)
	if w.Delete || w.Expires == 0 {
		sw.withoutExpiry = append(sw.withoutExpiry, key)
	} else {
		sw.expiry = append(sw.expiry, strconv.FormatInt(w.Expires, 10), key)
	}
	if w.Delete {
		sw.deleted = append(sw.deleted, key)
		return
	}
	sw.values = append(sw.values, key, copies.value(w))
}

func groupBySpace(writes []stores.Write, copies *argBuffer) (all []*spaceWrites) {
	found := map[string]*spaceWrites{}
	for i := range writes {
		w := &writes[i]
		if found[w.Space] == nil {
			found[w.Space] = &spaceWrites{space: w.Space}
			all = append(all, found[w.Space])
		}
		found[w.Space].add(w, copies)
	}
	return all
}

// addWrites adds the commands that apply the writes and appends. If any of them adds data, so does the first. A
// server at its maxmemory then refuses the whole script, and not just the rest of it.
func (c *scriptCall) addWrites(writes []stores.Write, logs [][]stores.Append) {
	all := groupBySpace(writes, &c.copies)
	var filled, expiring []string
	for _, sw := range all {
		if sw.values != nil {
			filled = append(filled, sw.space)
		}
		if sw.expiry != nil {
			expiring = append(expiring, sw.space)
		}
	}
	for _, entries := range logs {
		filled = append(filled, entries[0].Log)
		if slices.ContainsFunc(entries, appendExpires) {
			expiring = append(expiring, entries[0].Log)
		}
	}
	c.addCommand("SADD", spacesKeyIndex, filled)
	c.addCommand("SADD", expiringKeyIndex, expiring)
	for _, sw := range all {
		keyIndex := c.keyIndex(sw.space)
		c.addCommand("HSET", keyIndex+valuesOffset, sw.values) // the script adds the keys to the order
		c.addCommand("ZADD", keyIndex+expiryOffset, sw.expiry)
		c.addCommand("HDEL", keyIndex+valuesOffset, sw.deleted)
		c.addCommand("ZREM", keyIndex+orderOffset, sw.deleted)
		c.addCommand("ZREM", keyIndex+expiryOffset, sw.withoutExpiry)
	}
	for _, entries := range logs {
		c.addAppends(entries)
	}
}

// addCommand adds a command on KEYS[keyIndex], or several if the arguments are many. With no
// arguments it adds nothing.
func (c *scriptCall) addCommand(name string, keyIndex int, args []string) {
	for part := range slices.Chunk(args, maxArgs) {
		c.add(name, strconv.Itoa(keyIndex), strconv.Itoa(len(part)))
		c.add(part...)
	}
}
