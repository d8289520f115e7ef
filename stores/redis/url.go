package redis

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

const (
	// maxRedirections ends a call that nodes keep passing to each other.
	maxRedirections = 100
	// sentinelRefresh is how often the client asks for the primary's address, in case
	// it has missed the announcement of a failover.
	sentinelRefresh = 5 * time.Second
	// maxExclusive is how many exclusive connections the client opens to a server, and
	// exclusiveIdle how long it keeps those that it does not use.
	maxExclusive  = 64
	exclusiveIdle = time.Minute
)

var sentinelParams = []string{"master_set", "sentinel_username", "sentinel_password"}

// parseURL returns the options of the client that a URL describes.
func parseURL(url string) (rueidis.ClientOption, remote.Settings, error) {
	u, err := splitURL(url)
	if err != nil {
		return rueidis.ClientOption{}, remote.Settings{}, err
	}
	if u.TLS == nil && strings.HasPrefix(url, "rediss:") {
		u.TLS = &tls.Config{}
	}
	database, err := strconv.ParseUint(cmp.Or(u.Path, "0"), 10, 31)
	if err != nil {
		err := stores.Errorf(stores.ErrInvalid, "a Redis URL's path is a database's number")
		return rueidis.ClientOption{}, remote.Settings{}, err
	}
	option := rueidis.ClientOption{
		InitAddress:         u.Addrs,
		Username:            u.User,
		Password:            u.Password,
		TLSConfig:           u.TLS,
		SelectDB:            int(database),
		DisableCache:        true,
		DisableRetry:        true,
		ConnWriteTimeout:    transport.SharedTimeout,
		BlockingPoolSize:    maxExclusive,
		BlockingPoolCleanup: exclusiveIdle,
		ClusterOption:       rueidis.ClusterOption{MaxMovedRedirections: maxRedirections},
	}
	if !u.Params.Has("master_set") {
		option.ForceSingleClient = len(u.Addrs) == 1
		return option, u.Settings, nil
	}
	option.Sentinel = rueidis.SentinelOption{
		MasterSet:               u.Params.Get("master_set"),
		Username:                u.Params.Get("sentinel_username"),
		Password:                u.Params.Get("sentinel_password"),
		TLSConfig:               u.TLS,
		TopologyRefreshInterval: sentinelRefresh,
	}
	// Unlike the servers' dialer, this one gets no defaults.
	option.Sentinel.Dialer.Timeout = rueidis.DefaultDialTimeout
	option.Sentinel.Dialer.KeepAlive = rueidis.DefaultTCPKeepAlive
	return option, u.Settings, nil
}

// splitURL gives hosts without a port the default of a server, or of a Sentinel.
func splitURL(url string) (*remote.URL, error) {
	u, err := remote.ParseURL(url, "6379", sentinelParams...)
	if err != nil {
		return nil, err
	}
	if u.Params.Has("master_set") {
		return remote.ParseURL(url, "26379", sentinelParams...)
	}
	if u.Params.Has("sentinel_username") || u.Params.Has("sentinel_password") {
		return nil, stores.Errorf(stores.ErrInvalid, "the store's URL has a Sentinel's login, so it needs master_set=NAME too")
	}
	return u, nil
}

// explainDial says what could not be reached, and which part of the URL to look at.
func explainDial(option rueidis.ClientOption, err error) error {
	addrs := strings.Join(option.InitAddress, ",")
	if option.Sentinel.MasterSet == "" {
		return fmt.Errorf("connect to Redis at %s: %w", addrs, err)
	}
	err = fmt.Errorf("connect to the Redis primary %q through Sentinel at %s: %w", option.Sentinel.MasterSet, addrs, err)
	if transport.HasErrorCode(err, "NOAUTH") || transport.HasErrorCode(err, "WRONGPASS") {
		return fmt.Errorf("%w (the URL's USER:PASSWORD is for the primary, "+
			"and sentinel_username and sentinel_password are for Sentinel)", err)
	}
	return err
}
