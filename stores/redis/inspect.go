package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

var (
	errClusterNode = errs.New(stores.ErrUnsupported, "the server is part of a Redis Cluster, and the client talks to it alone: use a cluster client")
	errSentinel    = errs.New(stores.ErrUnsupported, "the server is a Sentinel: name the primary that it watches with master_set=NAME in the URL")
	errReplica     = errs.New(stores.ErrUnsupported,
		"the Redis server is a replica: connect to its primary, or follow failovers with the Sentinels' addresses and master_set=NAME in the URL")
	errNoPrimary = errs.New(stores.ErrUnsupported, "the Redis server is a replica, and Sentinel has not led the client to a primary")
)

// inspect returns the server's run_id, or why it cannot hold a store.
func inspect(ctx context.Context, c *conn, config Config) (run string, err error) {
	info, err := readInfo(ctx, c)
	if err != nil {
		return "", err
	}
	return info["run_id"], judge(ctx, c, config, info)
}

func judge(ctx context.Context, c *conn, config Config, info map[string]string) error {
	switch err := tooOld(info); {
	case err != nil:
		return err
	case info["cluster_enabled"] == "1":
		return errClusterNode
	case cmp.Or(info["redis_mode"], info["server_mode"]) == "sentinel":
		return errSentinel
	case info["role"] != "master":
		return errReplica
	case config.Relaxed || config.ReadOnly:
		return evicts(info)
	}
	return errors.Join(evicts(info), inspectDurability(ctx, c, info))
}

func tooOld(info map[string]string) error {
	major, _, _ := strings.Cut(info["redis_version"], ".")
	if version, _ := strconv.Atoi(major); version < 7 {
		return errs.New(stores.ErrUnsupported, "the server is Redis %s: this store needs 7.0 or later", info["redis_version"])
	}
	return nil
}

// evicts returns the refusal of a policy that durability=relaxed does not excuse, or nil.
func evicts(info map[string]string) error {
	if policy := info["maxmemory_policy"]; strings.HasPrefix(policy, "allkeys-") {
		return errs.New(stores.ErrUnsupported, "the Redis server has maxmemory-policy %s, which can evict records and indexes: set it to noeviction", policy)
	}
	return nil
}

// stragglerWait is how much later than the first a node may answer before it counts as down.
const stragglerWait = 2 * time.Second

// inspectCluster passes over nodes that are down, as a cluster outlives some.
func inspectCluster(ctx context.Context, c *conn, config Config) error {
	if !config.Relaxed && !config.ReadOnly {
		return errs.New(stores.ErrUnsupported,
			"a Redis Cluster confirms a write before a replica has it, so a failover can lose it: accept that with durability=relaxed in the URL")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nodes := c.client().Nodes()
	verdicts := make(chan verdict, len(nodes))
	for addr, client := range nodes {
		go func() { verdicts <- inspectNode(ctx, addr, borrow(client)) }()
	}
	var late <-chan time.Time
	for range nodes {
		select {
		case v := <-verdicts:
			if v.refusal != nil {
				return v.refusal
			} else if v.reached && late == nil {
				late = time.After(stragglerWait)
			}
		case <-late:
			return nil
		}
	}
	return ctx.Err()
}

type verdict struct {
	reached bool
	refusal error
}

func inspectNode(ctx context.Context, addr string, c *conn) verdict {
	info, err := readInfo(ctx, c)
	if answered(err) {
		return verdict{true, fmt.Errorf("cluster node %s: %w", addr, err)}
	}
	if err != nil {
		return verdict{}
	}
	return verdict{true, judgeNode(addr, info)}
}

// judgeNode returns why a node of a cluster cannot hold a store, or nil.
func judgeNode(addr string, info map[string]string) error {
	if err := cmp.Or(tooOld(info), evicts(info)); err != nil {
		return fmt.Errorf("cluster node %s: %w", addr, err)
	}
	return nil
}

func readInfo(ctx context.Context, c *conn) (map[string]string, error) {
	replies, err := c.read(ctx, command{"INFO"})
	if refusedWith(err, "NOPERM") {
		return nil, fmt.Errorf("%w: grant the user +info, and +config|get unless the URL has durability=relaxed, as -@dangerous takes both away", err)
	}
	if err != nil {
		return nil, err
	}
	return parseInfo(&replies[0])
}

func parseInfo(reply *rueidis.RedisMessage) (map[string]string, error) {
	text, err := reply.ToString()
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	return info, err
}

var durableSettings = [][2]string{
	{"appendonly", "yes"}, {"appendfsync", "always"}, {"no-appendfsync-on-rewrite", "no"}, {"maxmemory-policy", "noeviction"},
}

// inspectDurability names every way in which the server can lose a committed write.
func inspectDurability(ctx context.Context, c *conn, info map[string]string) error {
	faults, err := wrongSettings(ctx, c)
	if hasReplicas(info) || c.usesSentinel() {
		faults = append(faults, "has replicas, and a failover loses the latest writes (detach them)")
	}
	if err != nil || len(faults) == 0 {
		return err
	}
	return errs.New(stores.ErrUnsupported,
		"the Redis server %s: change that, or accept that it can lose committed writes with durability=relaxed in the URL", strings.Join(faults, "; "))
}

// hasReplicas passes over a backup by redis-cli --rdb, which is listed as a replica with no port.
func hasReplicas(info map[string]string) bool {
	connected, _ := strconv.Atoi(info["connected_slaves"])
	for i := range connected {
		if !strings.Contains(info["slave"+strconv.Itoa(i)], ",port=0,") {
			return true
		}
	}
	return false
}

func wrongSettings(ctx context.Context, c *conn) (faults []string, err error) {
	query := command{"CONFIG", "GET"}
	for _, setting := range durableSettings {
		query = append(query, setting[0])
	}
	reply, err := c.readOne(ctx, query)
	if answered(err) {
		return []string{"refuses CONFIG GET, so its settings are unknown (enable the command, and grant the user +config|get)"}, nil
	} else if err != nil {
		return nil, err
	}
	settings, err := reply.AsStrMap()
	for _, setting := range durableSettings {
		if name, want := setting[0], setting[1]; settings[name] != want {
			faults = append(faults, fmt.Sprintf("has %s %s (needs %s)", name, settings[name], want))
		}
	}
	return faults, err
}
