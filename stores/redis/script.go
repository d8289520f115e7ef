package redis

import (
	"context"
	"crypto/sha1"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/rueidis"
)

//go:embed lua
var sources embed.FS

// maxPageBytes ends a request on one primary that reads or removes entries. The entry
// that reaches it is the last. Package vold counts on a page of this size for each reader.
const maxPageBytes = 2 << 20

var (
	getScript     = loadScript("lib/primary", "lib/values", "get")
	membersScript = loadScript("lib/primary", "members")
	dropScript    = loadScript("lib/primary", "drop")
	scanScript    = loadScript("lib/primary", "lib/spaces", "lib/values", "scan")
	countScript   = loadScript("lib/primary", "lib/spaces", "count")
	sweepScript   = loadScript("lib/primary", "lib/spaces", "sweep")
	commitScript  = loadScript("lib/primary", "lib/spaces", "lib/checks", "commit")

	commitKeyScript = loadScript("lib/checks", "commitkey")
	listScript      = loadScript("list")
)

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

// call is the KEYS and ARGV of a script on one primary. From newCall, KEYS has the
// two sets of spaces, and then the keys of each space.
type call struct {
	*primary
	keys, args []string
	places     map[string]int
}

const spacesPlace, expiringPlace = 1, 2

func (p *primary) newCall() *call {
	return &call{primary: p, keys: []string{p.spacesKey(), p.expiringKey()}, places: map[string]int{}}
}

// place returns the index in KEYS of a space's first key.
func (c *call) place(space string) int {
	if c.places[space] == 0 {
		c.places[space] = len(c.keys) + 1
		c.keys = append(c.keys, c.keysOf(space)...)
	}
	return c.places[space]
}

func (c *call) add(args ...string) { c.args = append(c.args, args...) }

// addRange adds what range_at in the scripts reads.
func (c *call) addRange(space string, start, end []byte, reverse bool) {
	below := "+"
	if len(end) > 0 {
		below = "(" + string(end)
	}
	c.add(strconv.Itoa(c.place(space)), "["+string(start), below, strconv.FormatBool(reverse))
}

func (c *call) read(ctx context.Context, s script) (rueidis.RedisMessage, error) {
	return c.run(ctx, s, c.conn.readOne)
}

func (c *call) write(ctx context.Context, s script) (rueidis.RedisMessage, error) {
	return c.run(ctx, s, c.conn.write)
}

// maxInspections ends a call whose every request reaches another server.
const maxInspections = 3

// run runs the script on a server that has passed inspection. On any other, the script
// has done nothing.
func (c *call) run(ctx context.Context, s script, send sender) (rueidis.RedisMessage, error) {
	for range maxInspections {
		run, err := c.approval.current(ctx, c.conn)
		if err != nil {
			return rueidis.RedisMessage{}, err
		}
		reply, err := s.run(ctx, send, c.keys, append(c.args, *run))
		if !refusedWith(err, "UNINSPECTED") {
			return reply, err
		}
		c.approval.revoke(run)
	}
	return rueidis.RedisMessage{}, errUnsteady
}

var errUnsteady = errors.New("requests to Redis keep reaching different servers: the address must lead to one primary")

type sender func(context.Context, command) (rueidis.RedisMessage, error)

// run sends a large request with the script's source, so that it is not sent twice.
func (s script) run(ctx context.Context, send sender, keys, args []string) (rueidis.RedisMessage, error) {
	cmd := slices.Concat([]string{"EVALSHA", s.sha, strconv.Itoa(len(keys))}, keys, args)
	if requestSize(cmd) <= largeRequest {
		reply, err := send(ctx, cmd)
		if !refusedWith(err, "NOSCRIPT") {
			return reply, err
		}
	}
	cmd[0] = "EVAL"
	cmd[1] = s.source
	return send(ctx, cmd)
}
