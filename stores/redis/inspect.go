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

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

var (
	errClusterNode = stores.Errorf(stores.ErrUnsupported,
		"the server is part of a Redis Cluster, and the client talks to it alone: use a cluster client")
	errSentinel = stores.Errorf(stores.ErrUnsupported,
		"the server is a Sentinel: name the primary that it watches with master_set=NAME in the URL")
	errReplica = stores.Errorf(errNotPrimary, "the Redis server is a replica: "+
		"connect to its primary, or follow failovers with the Sentinels' addresses and master_set=NAME in the URL")
	errNoPrimary = stores.Errorf(errNotPrimary, "the Redis server is a replica, and Sentinel has not led the client to a primary")
	// A replica may be a mistake in the URL, or a failover under way.
	errNotPrimary = errors.Join(stores.ErrUnsupported, stores.ErrUnavailable)
)

// inspect returns the server's run_id, or why it cannot hold a store.
func inspect(ctx context.Context, c *transport.Conn, config Config) (runID string, err error) {
	info, err := readInfo(ctx, c)
	if err != nil {
		return "", err
	}
	if err := checkServerInfo(ctx, c, config, info); err != nil {
		return "", err
	}
	return info["run_id"], nil
}

func checkServerInfo(ctx context.Context, c *transport.Conn, config Config, info map[string]string) error {
	if err := checkVersion(info); err != nil {
		return err
	}
	switch {
	case info["cluster_enabled"] == "1":
		return errClusterNode
	case cmp.Or(info["redis_mode"], info["server_mode"]) == "sentinel":
		return errSentinel
	case info["role"] != "master":
		return errReplica
	case config.Relaxed || config.ReadOnly:
		return checkEvictionPolicy(info)
	}
	return errors.Join(checkEvictionPolicy(info), inspectDurability(ctx, c, info))
}

func checkVersion(info map[string]string) error {
	major, _, _ := strings.Cut(info["redis_version"], ".")
	version, _ := strconv.Atoi(major) // 0 if it is not a number
	if version < 7 {
		return stores.Errorf(stores.ErrUnsupported, "the server is Redis %s: this store needs 7.0 or later", info["redis_version"])
	}
	return nil
}

// checkEvictionPolicy refuses a policy that can evict any key, even with durability=relaxed.
func checkEvictionPolicy(info map[string]string) error {
	if policy := info["maxmemory_policy"]; strings.HasPrefix(policy, "allkeys-") {
		return stores.Errorf(stores.ErrUnsupported,
			"the Redis server has maxmemory-policy %s, which can evict records and indexes: set it to noeviction", policy)
	}
	return nil
}

// slowNodeWait is how much later than the first a node may answer before it counts as down.
const slowNodeWait = 2 * time.Second

// inspectCluster returns why a cluster cannot hold a store, or nil. It skips nodes that are down,
// since a cluster works without some.
func inspectCluster(ctx context.Context, c *transport.Conn, config Config) error {
	if !config.Relaxed && !config.ReadOnly {
		return stores.Errorf(stores.ErrUnsupported,
			"a Redis Cluster confirms a write before a replica has it, so a failover can lose it: "+
				"accept that with durability=relaxed in the URL")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nodes := c.Client().Nodes()
	results := make(chan nodeResult, len(nodes))
	for addr, client := range nodes {
		go func() { results <- inspectNode(ctx, addr, transport.Borrow(client)) }()
	}
	var late <-chan time.Time
	for range nodes {
		select {
		case result := <-results:
			if result.err != nil {
				return result.err
			}
			if result.reached && late == nil {
				late = time.After(slowNodeWait)
			}
		case <-late:
			return nil
		}
	}
	return ctx.Err()
}

// nodeResult is the outcome of inspecting one node. It is zero for a node that is down.
type nodeResult struct {
	reached bool
	err     error
}

func inspectNode(ctx context.Context, addr string, c *transport.Conn) nodeResult {
	info, err := readInfo(ctx, c)
	if transport.IsServerError(err) {
		return nodeResult{true, fmt.Errorf("cluster node %s: %w", addr, err)}
	}
	if err != nil {
		return nodeResult{}
	}
	return nodeResult{true, checkNodeInfo(addr, info)}
}

// checkNodeInfo returns why a node of a cluster cannot hold a store, or nil.
func checkNodeInfo(addr string, info map[string]string) error {
	if err := cmp.Or(checkVersion(info), checkEvictionPolicy(info)); err != nil {
		return fmt.Errorf("cluster node %s: %w", addr, err)
	}
	return nil
}

func readInfo(ctx context.Context, c *transport.Conn) (map[string]string, error) {
	replies, err := c.Read(ctx, transport.Command{"INFO"})
	if transport.HasErrorCode(err, "NOPERM") {
		return nil, fmt.Errorf("%w: grant the user +info, and +config|get unless the URL has durability=relaxed, "+
			"as -@dangerous takes both away", err)
	}
	if err != nil {
		return nil, err
	}
	return parseInfo(&replies[0])
}

func parseInfo(reply *rueidis.RedisMessage) (map[string]string, error) {
	text, err := reply.ToString()
	if err != nil {
		return nil, err
	}
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	return info, nil
}

// durableSettings are the settings with which a server keeps every write that it has confirmed.
var durableSettings = []struct{ name, want string }{
	{"appendonly", "yes"},
	{"appendfsync", "always"},
	{"no-appendfsync-on-rewrite", "no"},
	{"maxmemory-policy", "noeviction"},
}

// inspectDurability names every way in which the server can lose a committed write.
func inspectDurability(ctx context.Context, c *transport.Conn, info map[string]string) error {
	faults, err := wrongSettings(ctx, c)
	if err != nil {
		return err
	}
	if hasReplicas(info) || c.UsesSentinel() {
		faults = append(faults, "has replicas, and a failover loses the latest writes (detach them)")
	}
	if len(faults) == 0 {
		return nil
	}
	return stores.Errorf(stores.ErrUnsupported,
		"the Redis server %s: change that, or accept that it can lose committed writes with durability=relaxed in the URL",
		strings.Join(faults, "; "))
}

// hasReplicas does not count a backup by redis-cli --rdb, which is listed as a replica with no
// port.
func hasReplicas(info map[string]string) bool {
	connected, _ := strconv.Atoi(info["connected_slaves"])
	for i := range connected {
		if !strings.Contains(info["slave"+strconv.Itoa(i)], ",port=0,") {
			return true
		}
	}
	return false
}

// wrongSettings describes each of durableSettings that the server lacks, in words that follow "the Redis server".
func wrongSettings(ctx context.Context, c *transport.Conn) ([]string, error) {
	query := transport.Command{"CONFIG", "GET"}
	for _, setting := range durableSettings {
		query = append(query, setting.name)
	}
	reply, err := c.ReadOne(ctx, query)
	if transport.IsServerError(err) {
		return []string{"refuses CONFIG GET, so its settings are unknown (enable the command, and grant the user +config|get)"}, nil
	}
	if err != nil {
		return nil, err
	}
	values, err := reply.AsStrMap()
	if err != nil {
		return nil, err
	}
	var faults []string
	for _, setting := range durableSettings {
		if value := values[setting.name]; value != setting.want {
			faults = append(faults, fmt.Sprintf("has %s %s (needs %s)", setting.name, value, setting.want))
		}
	}
	return faults, nil
}
