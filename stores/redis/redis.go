// Package redis is a store on one Redis or Valkey primary, version 7.0 or later.
// It is ordered and atomic, and any number of processes may share it.
//
// # URL
//
//	redis://[[USER]:PASSWORD@]HOST[:6379][/DATABASE][?PARAMETERS]
//	rediss://...    the same over TLS
//
//	namespace=NAME       keeps this store apart from others (by default "default")
//	durability=relaxed   accepts a server that can lose a committed write
//	tls_ca=FILE          trusts these certificates instead of the system's
//	tls_cert=FILE        with tls_key=FILE, the client's certificate
//
// Any other parameter is an error. [New] takes the application's client instead.
//
// # Guarantees
//
// A commit is one script, and survives a crash if the server has appendonly yes,
// appendfsync always, no-appendfsync-on-rewrite no, maxmemory-policy noeviction
// and no replica to fail over to. Opening names the setting that is otherwise,
// and also refuses a server whose CONFIG command is disabled. With
// durability=relaxed these are accepted, and then unique values and locks hold
// only while the server loses no write. A replica, a cluster node and an
// allkeys-* eviction policy are always refused.
//
// A commit whose answer is lost is [stores.ErrUnknownOutcome] and is not sent
// again. A server at its maxmemory refuses a whole commit, unless that only deletes.
//
// Expiry goes by the server's clock. Every open store that may write removes
// expired entries once a second. No key has a Redis TTL, so none is evicted under
// a volatile-* policy.
//
// # Limits
//
// A key has up to 32,000 bytes and a value 128 MiB. A commit has up to 100,000
// checks and writes, and 256 MiB. The server does nothing else during a commit,
// and checking a range that a transaction scanned means reading it again.
//
// A get, a count and a commit take one round trip. So does a scan of up to
// 10,000 entries or 8 MiB, with up to 1,000 from each range that has no limit.
//
// # Keys on the server
//
// Every key begins with kvmap:NAMESPACE: and goes on with one of these:
//
//	values:SPACE   a hash of the entries
//	order:SPACE    a sorted set of their keys
//	expiry:SPACE   a sorted set of the keys that expire, by time
//	spaces         a set of the spaces' names
//	expiring       a set of the spaces that have had entries that expire
package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/remote"
)

func init() {
	stores.Register("redis", Open)
	stores.Register("rediss", Open)
}

// Config is what a URL's parameters say, for [New].
type Config struct {
	stores.Options
	// Namespace is up to 57 ASCII letters, digits, _ and -, or empty for "default".
	Namespace string
	// Relaxed accepts a server that can lose a committed write.
	Relaxed bool
}

// Open connects to the server that url names.
func Open(ctx context.Context, url string, opts stores.Options) (stores.Store, error) {
	u, err := remote.ParseURL(url, "6379")
	if err != nil {
		return nil, err
	}
	if u.TLS == nil && strings.HasPrefix(url, "rediss:") {
		u.TLS = &tls.Config{}
	}
	database, err := strconv.ParseUint(cmp.Or(u.Path, "0"), 10, 31)
	if err != nil || len(u.Addrs) > 1 {
		return nil, errs.New(stores.ErrInvalid, "a Redis URL names one server, and its path is a database's number")
	}
	c, err := dial(ctx, rueidis.ClientOption{
		InitAddress: u.Addrs, Username: u.User, Password: u.Password, TLSConfig: u.TLS, SelectDB: int(database),
		ForceSingleClient: true, DisableCache: true, DisableRetry: true,
	})
	if err != nil {
		return nil, fmt.Errorf("connect to Redis at %s: %w", u.Addrs[0], err)
	}
	return open(ctx, c, Config{Options: opts, Namespace: u.Namespace, Relaxed: u.Relaxed})
}

// New returns a store on the application's client, which Close leaves open. The
// client must not send to replicas what is not marked read-only. Commits go over
// its pool for blocking commands.
func New(ctx context.Context, client rueidis.Client, config Config) (_ stores.Store, err error) {
	if config.Namespace, err = remote.Namespace(config.Namespace); err != nil {
		return nil, err
	}
	return open(ctx, &conn{client: client}, config)
}

func open(ctx context.Context, c *conn, config Config) (stores.Store, error) {
	if err := inspect(ctx, c, config); err != nil {
		c.close()
		return nil, err
	}
	return remote.Guard(newPrimary(c, config), config.Options), nil
}
