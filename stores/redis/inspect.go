package redis

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

var errCluster = errs.New(stores.ErrUnsupported, "the server is part of a Redis Cluster: this store needs one primary with cluster-enabled no")

// inspect returns why the server cannot hold a store, or nil.
func inspect(ctx context.Context, c *conn, config Config) error {
	if c.client.Mode() == rueidis.ClientModeCluster {
		return errCluster
	}
	info, err := readInfo(ctx, c)
	if err != nil {
		return err
	}
	major, _, _ := strings.Cut(info["redis_version"], ".")
	switch version, _ := strconv.Atoi(major); {
	case version < 7:
		return errs.New(stores.ErrUnsupported, "the server is Redis %s: this store needs 7.0 or later", info["redis_version"])
	case info["cluster_enabled"] == "1":
		return errCluster
	case info["role"] != "master":
		return errs.New(stores.ErrUnsupported, "the Redis server is a replica: connect to its primary")
	case strings.HasPrefix(info["maxmemory_policy"], "allkeys-"):
		return errs.New(stores.ErrUnsupported,
			"the Redis server has maxmemory-policy %s, which can evict records and indexes: set it to noeviction", info["maxmemory_policy"])
	case config.Relaxed || config.ReadOnly:
		return nil
	case info["connected_slaves"] != "0" || c.client.Mode() == rueidis.ClientModeSentinel:
		return notDurable("has replicas, and a failover loses the latest writes: detach them")
	}
	return inspectSettings(ctx, c)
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
