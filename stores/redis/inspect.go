package redis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

var errClusterNode = errs.New(stores.ErrUnsupported, "the server is part of a Redis Cluster, and the client talks to it alone: use a cluster client")

// inspect returns why the server cannot hold a store, or nil.
func inspect(ctx context.Context, c *conn, config Config) error {
	info, err := readInfo(ctx, c)
	if err != nil {
		return err
	}
	if err := unfit(info); err != nil {
		return err
	}
	switch {
	case info["cluster_enabled"] == "1":
		return errClusterNode
	case info["role"] != "master":
		return errs.New(stores.ErrUnsupported, "the Redis server is a replica: connect to its primary")
	case config.Relaxed || config.ReadOnly:
		return nil
	case info["connected_slaves"] != "0" || c.client.Mode() == rueidis.ClientModeSentinel:
		return notDurable("has replicas, and a failover loses the latest writes: detach them")
	}
	return inspectSettings(ctx, c)
}

// unfit returns what rules out a server, alone or in a cluster, or nil.
func unfit(info map[string]string) error {
	major, _, _ := strings.Cut(info["redis_version"], ".")
	switch version, _ := strconv.Atoi(major); {
	case version < 7:
		return errs.New(stores.ErrUnsupported, "the server is Redis %s: this store needs 7.0 or later", info["redis_version"])
	case strings.HasPrefix(info["maxmemory_policy"], "allkeys-"):
		return errs.New(stores.ErrUnsupported,
			"the Redis server has maxmemory-policy %s, which can evict records and indexes: set it to noeviction", info["maxmemory_policy"])
	}
	return nil
}

// inspectCluster passes over nodes that are down, as a cluster outlives some.
func inspectCluster(ctx context.Context, c *conn, config Config) error {
	if !config.Relaxed && !config.ReadOnly {
		return errs.New(stores.ErrUnsupported,
			"a Redis Cluster confirms a write before a replica has it, so a failover can lose it: accept that with durability=relaxed in the URL")
	}
	nodes := c.client.Nodes()
	verdicts := make(chan error, len(nodes))
	for addr, client := range nodes {
		go func() { verdicts <- inspectNode(ctx, addr, &conn{client: client}) }()
	}
	for range nodes {
		if err := <-verdicts; err != nil {
			return err
		}
	}
	return ctx.Err()
}

func inspectNode(ctx context.Context, addr string, c *conn) error {
	info, err := readInfo(ctx, c)
	if err == nil {
		err = unfit(info)
	}
	if answered(err) || errors.Is(err, stores.ErrUnsupported) {
		return fmt.Errorf("cluster node %s: %w", addr, err)
	}
	return nil
}

func readInfo(ctx context.Context, c *conn) (map[string]string, error) {
	replies, err := c.read(ctx, command{"INFO"})
	if err != nil {
		return nil, err
	}
	text, err := replies[0].ToString()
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

func inspectSettings(ctx context.Context, c *conn) error {
	query := command{"CONFIG", "GET"}
	for _, setting := range durableSettings {
		query = append(query, setting[0])
	}
	replies, err := c.read(ctx, query)
	if answered(err) {
		return notDurable("does not tell whether it has appendfsync always: allow CONFIG GET")
	} else if err != nil {
		return err
	}
	settings, err := replies[0].AsStrMap()
	if err != nil {
		return err
	}
	for _, setting := range durableSettings {
		if name, want := setting[0], setting[1]; settings[name] != want {
			return notDurable(fmt.Sprintf("has %s %s: set it to %s", name, settings[name], want))
		}
	}
	return nil
}

func notDurable(why string) error {
	return errs.New(stores.ErrUnsupported, "the Redis server %s, or accept that it can lose committed writes with durability=relaxed in the URL", why)
}
