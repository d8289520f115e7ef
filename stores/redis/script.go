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

var (
	scanScript   = loadScript("scan")
	countScript  = loadScript("count")
	commitScript = loadScript("commit")
	sweepScript  = loadScript("sweep")
	dropScript   = loadScript("drop")

	commitKeyScript = loadScript("commitkey")
	listScript      = loadScript("list")
)

type script struct{ source, sha string }

// loadScript gives a script no #! line. Without one, a server at its maxmemory
// refuses the script only if its first write adds data, and never halfway.
func loadScript(name string) script {
	shared, sharedErr := sources.ReadFile("lua/shared.lua")
	own, ownErr := sources.ReadFile("lua/" + name + ".lua")
	if err := errors.Join(sharedErr, ownErr); err != nil {
		panic(err)
	}
	source := slices.Concat(shared, own)
	return script{string(source), fmt.Sprintf("%x", sha1.Sum(source))}
}

// call is the KEYS and ARGV of a script. KEYS has the two sets of spaces, and
// then the keys of each space.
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
	return s.run(ctx, c.conn.readOne, c.keys, c.args)
}

func (c *call) write(ctx context.Context, s script) (rueidis.RedisMessage, error) {
	return s.run(ctx, c.conn.write, c.keys, c.args)
}

func (s script) run(ctx context.Context, send func(context.Context, command) (rueidis.RedisMessage, error), keys, args []string) (rueidis.RedisMessage, error) {
	cmd := slices.Concat([]string{"EVALSHA", s.sha, strconv.Itoa(len(keys))}, keys, args)
	reply, err := send(ctx, cmd)
	if refusal, ok := errors.AsType[*rueidis.RedisError](err); ok && refusal.IsNoScript() {
		cmd[0], cmd[1] = "EVAL", s.source
		return send(ctx, cmd)
	}
	return reply, err
}
