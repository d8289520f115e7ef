package redis

import (
	"context"
	"crypto/sha1"
	"embed"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

//go:embed lua
var sources embed.FS

// maxPageBytes bounds the entries that one request reads or removes on one primary. The entry that
// reaches it is the last. Package vold counts on a page of this size for each reader.
const maxPageBytes = 2 << 20

var (
	// Each script is some files of lua/lib, followed by its own.
	getScript     = loadScript("lib/values", "get")
	membersScript = loadScript("lib/primary", "members")
	dropScript    = loadScript("lib/primary", "drop")
	scanScript    = loadScript("lib/primary", "lib/spaces", "lib/values", "scan")
	countScript   = loadScript("lib/primary", "lib/spaces", "count")
	sweepScript   = loadScript("lib/primary", "lib/spaces", "sweep")
	commitScript  = loadScript("lib/primary", "lib/spaces", "lib/checks", "lib/logs", "commit")

	commitKeyScript = loadScript("lib/checks", "commitkey")
	listScript      = loadScript("list")
)

// script is a Lua script, and the digest by which a server caches it.
type script struct{ source, sha string }

// loadScript joins files, and gives the script no #! line. Without one, a server at its
// maxmemory refuses the script only if its first write adds data, and never halfway.
func loadScript(names ...string) script {
	source := fmt.Appendf(nil, "local max_page_bytes = %d\n", maxPageBytes)
	for _, name := range names {
		part, err := sources.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		source = append(source, part...)
	}
	return script{string(source), fmt.Sprintf("%x", sha1.Sum(source))}
}

// scriptCall builds the KEYS and ARGV of a script on one primary. In one from newCall, KEYS has the
// set of all spaces, the set of those with expiry, and then three keys for each space that the call
// names.
type scriptCall struct {
	*primary
	keys, args []string
	keyIndexes map[string]int // by space
	copies     argBuffer
}

// The indexes in KEYS of the two sets of spaces. Lua counts from 1.
const (
	spacesKeyIndex   = 1
	expiringKeyIndex = 2
)

func (p *primary) newCall() *scriptCall {
	return &scriptCall{primary: p, keys: []string{p.spacesKey(), p.expiringKey()}, keyIndexes: map[string]int{}}
}

// keyIndex returns the index in KEYS of a space's first key. It adds the space's keys if they are
// not there yet.
func (c *scriptCall) keyIndex(space string) int {
	if c.keyIndexes[space] == 0 {
		c.keyIndexes[space] = len(c.keys) + 1
		c.keys = append(c.keys, c.spaceKeys(space)...)
	}
	return c.keyIndexes[space]
}

func (c *scriptCall) add(args ...string) { c.args = append(c.args, args...) }

// addRange adds the four arguments that range_at in spaces.lua reads.
func (c *scriptCall) addRange(space string, start, end []byte, reverse bool) {
	below := "+"
	if len(end) > 0 {
		below = "(" + string(end)
	}
	c.add(strconv.Itoa(c.keyIndex(space)), "["+string(start), below, strconv.FormatBool(reverse))
}

func (c *scriptCall) read(ctx context.Context, s script) (rueidis.RedisMessage, error) {
	return c.run(ctx, s, c.conn.ReadOne)
}

func (c *scriptCall) write(ctx context.Context, s script) (rueidis.RedisMessage, error) {
	return c.run(ctx, s, c.conn.Write)
}

// run runs a script that begins with primary.lua. A server other than the approved one refuses that
// before it does anything.
func (c *scriptCall) run(ctx context.Context, s script, send sender) (reply rueidis.RedisMessage, err error) {
	err = c.serverCheck.onApproved(ctx, c.conn, func(server *approvedServer) error {
		reply, err = s.run(ctx, send, c.keys, append(c.args, server.runID))
		if transport.HasErrorCode(err, "UNINSPECTED") {
			return errUninspected
		}
		return err
	})
	return reply, err
}

// sender is a connection's ReadOne or Write.
type sender func(context.Context, transport.Command) (rueidis.RedisMessage, error)

// run sends the script's digest, and then its source if the server does not have it. A large
// request has the source at once, so that it is never sent twice.
func (s script) run(ctx context.Context, send sender, keys, args []string) (rueidis.RedisMessage, error) {
	cmd := slices.Concat([]string{"EVALSHA", s.sha, strconv.Itoa(len(keys))}, keys, args)
	if transport.RequestSize(cmd) <= transport.LargeRequest {
		reply, err := send(ctx, cmd)
		if !transport.HasErrorCode(err, "NOSCRIPT") {
			return reply, err
		}
	}
	cmd[0] = "EVAL"
	cmd[1] = s.source
	return send(ctx, cmd)
}
