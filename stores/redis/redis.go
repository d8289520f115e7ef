// Package redis is a store on Redis or Valkey, version 7.0 or later, which any
// number of processes may share. On one primary it is ordered and atomic. On a
// cluster it is neither, and spreads its entries over the shards.
//
// # URL
//
//	redis://[[USER]:PASSWORD@]HOST[:6379][/DATABASE][?PARAMETERS]
//	redis://[[USER]:PASSWORD@]HOST[:6379],HOST[:6379]...[?PARAMETERS]
//	redis://[[USER]:PASSWORD@]SENTINEL[:26379],...[/DATABASE]?master_set=NAME[&PARAMETERS]
//	rediss://...    the same over TLS
//
//	namespace=NAME       keeps this store apart from others (by default "default")
//	durability=relaxed   accepts a server that can lose a committed write
//	tls_ca=FILE          trusts these certificates instead of the system's
//	tls_cert=FILE        with tls_key=FILE, the client's certificate
//
//	master_set=NAME          the hosts are Sentinels, which know the primary by this name
//	sentinel_username=USER   the Sentinels' login, where USER:PASSWORD is the primary's
//	sentinel_password=TEXT
//
// Any other parameter is an error. Any node of a cluster leads to the rest, and of
// several nodes one must answer. [New] takes the application's client instead.
//
// A user with +@all -@dangerous also needs +info, and +config|get to open for writing
// without durability=relaxed, and +role with Sentinel. docs/stores.md has a narrower
// list of grants.
//
// # Guarantees on one primary
//
// A commit is one script, and survives a crash if the server has appendonly yes,
// appendfsync always, no-appendfsync-on-rewrite no, maxmemory-policy noeviction
// and no replica to fail over to. Opening names each setting that is otherwise,
// and also refuses a server whose CONFIG command is disabled. With
// durability=relaxed these are accepted, and then unique values and locks hold
// only while the server loses no write. A replica and an allkeys-* eviction policy
// are always refused.
//
// Every request makes sure that it has reached the server that was inspected, and that
// this is still a primary. After a restart or a failover the store inspects again, and
// its calls are [stores.ErrUnsupported], with the cause, until the server passes. A
// store that may write also looks once a second for settings that have changed.
//
// A get knows that server by the name that the store gave the connection, which begins
// with kvmap-, and knows a primary by WAIT 0 0. Where CLIENT SETNAME, CLIENT GETNAME or
// WAIT is refused, and on the application's client, it asks for INFO, which is slower.
//
// A commit whose answer is lost is [stores.ErrUnknownOutcome] and is not sent
// again. A server at its maxmemory refuses a whole commit, unless that only deletes.
//
// Expiry goes by the server's clock. Every open store that may write removes
// expired entries once a second. One that wrote entries that expire does so in Close
// too, for up to a second. No key has a Redis TTL, so none is evicted under a
// volatile-* policy. A failure to remove them goes to the default logger of log/slog:
// once while it lasts, and at most once a minute.
//
// # Logs
//
// On one primary, a commit's script appends to a log, and publishes its name on the channel
// kvmap:NAMESPACE:logs. A server at its maxmemory refuses a commit that appends, even if it
// otherwise only deletes. A cluster has no logs.
//
// While a store has followers, it subscribes on one connection, which on the application's
// client is from the pool for blocking commands. It also reads the ends of their logs once a
// second, with one get. The grants for this are &kvmap:NAMESPACE:logs +publish +subscribe.
// Without them commits and followers still work: a store that cannot subscribe makes that get
// every 20 ms, and so does one that finds an append which was not published, for a minute.
//
// A follower that cannot reach the primary ends with [stores.ErrUnavailable]. One whose position
// a failover has lost ends with [stores.ErrTooOld].
//
// # Sentinel
//
// The store follows the primary that the Sentinels name, and of several Sentinels one
// must answer. TLS applies to them and to the primary alike. Opening to write needs
// durability=relaxed, since a failover loses the commits that had not reached the
// promoted replica. Calls fail while there is no primary. One that reaches a demoted
// primary waits up to 10 seconds for the new one.
//
// # Timeouts
//
// A context's deadline decides how long a call may take, and passing it is
// [context.DeadlineExceeded]. Without a deadline, so is a server that stays silent: a
// commit waits 10 seconds for it, and a read up to 40. A request above 256 KiB gets 30
// seconds and one more for each 32 KiB, as does any commit on the application's client.
//
// Such a request has a connection to itself, and so has a commit whose deadline is over
// 10 seconds away. The store opens up to 64 of those to a server. While 16 requests that
// their callers have left are unanswered, calls to that server wait and send nothing.
// A store whose URL names one server also keeps up to four connections for one read at a
// time. A read that its context ends closes such a connection, and a later one opens another.
//
// # Limits on one primary
//
// A key has up to 32,000 bytes and a value 128 MiB. A commit has up to 100,000
// checks and writes, where an append counts as two, and 256 MiB. The server does
// nothing else during a commit, and checking what a transaction read means reading it
// again. So a commit is [stores.ErrTooLarge] if its ranges hold over 250,000 entries, or
// all that it checks over 256 MiB.
//
// A commit takes one round trip. So does a get or a scan of up to 10,000 entries or
// 2 MiB, with up to 1,000 from each range that has no limit. So does a count, unless
// over 100,000 expired entries await removal. Concurrent gets of one key each share a
// request. A get may take a second round trip if it is the first on its connection, or
// the store's first of an entry that expires.
//
// # Keys on one primary
//
// Every key begins with kvmap:NAMESPACE: and goes on with one of these:
//
//	values:SPACE   a hash of the entries
//	order:SPACE    a sorted set of their keys
//	expiry:SPACE   a sorted set of the keys that expire, by time
//	spaces         a set of the spaces' names
//	expiring       a set of the spaces that have had entries that expire
//
// A log is a space, laid out as [stores.NextLogPosition] says.
//
// # On a cluster
//
// A commit names one key, and a scan covers a whole space. Anything else is
// [stores.ErrUnsupported]. Keys and values have the same limits as on one primary.
//
// Opening to write needs durability=relaxed. A commit returns once the key's
// primary has applied it, and replicas get it later. A failover keeps the commits
// that had reached the promoted replica and loses the rest, so a record can go back
// to an earlier state, and a lock or a counter's number can be given out twice.
// A primary that restarts in its own place keeps what its appendfsync saved.
//
// On Redis, though not on Valkey, a failover during the move of a slot leaves its keys
// on two nodes that disagree. Until redis-cli --cluster fix is run, commits to that slot,
// scans and gets that miss there fail. To know of moves, such calls ask each node for
// CLUSTER NODES, at most once a second. That overlooks a move which is under a
// second old, or goes to a node that is down or that the client has not met.
//
// While a shard is down, calls that need it fail. They work again soon after the
// cluster has promoted a replica. A commit is never applied twice: one whose answer
// is lost is [stores.ErrUnknownOutcome]. Opening checks the settings of each node, but
// for those that are down or answer two seconds later than the first. The check is
// repeated with CLUSTER NODES, and the same calls fail while a node does not pass.
//
// A get is one pipelined request to each shard that has some of the keys, all at
// once, for up to 10,000 keys. Each key has an equal share of 32 MiB in it, and longer
// values take further requests. Only primaries are read.
//
// A scan goes by slot and then by key, one shard after another. An entry that does
// not change meanwhile appears exactly once, also while slots move and when the scan
// is resumed after a failover; if a slot cannot be read, the scan fails. It holds up
// to 256 values at a time, and the names of up to 10,000 keys and one slot. The servers go
// over all their key names for it, those of other spaces and programs too, and
// likewise to count, to list spaces and to drop one. These calls run CLUSTER NODES,
// CLUSTER GETKEYSINSLOT, DBSIZE and SCAN in a script.
//
// An entry is the string kvmap:NAMESPACE:{}LENGTH:SPACE:KEY, where LENGTH is that
// of SPACE. Its expiry is a Redis TTL, so the server reclaims it with no client
// running. Moving a slot can lengthen a TTL by the time that the move takes. A
// volatile-* policy can evict such entries early, and an allkeys-* one is refused.
package redis

import (
	"context"
	"errors"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
	"github.com/kvmap/kvmap/stores/redis/internal/transport"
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

func (c *Config) prefix() string { return "kvmap:" + c.Namespace + ":" }

const (
	maxKey      = 32_000
	maxValue    = 128 << 20
	maxBatchOps = 100_000
)

// Open connects to the server, the cluster or the Sentinels that url names.
func Open(ctx context.Context, url string, opts stores.Options) (stores.Store, error) {
	option, settings, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	config := Config{Options: opts, Namespace: settings.Namespace, Relaxed: settings.Relaxed}
	store, err := connect(ctx, option, config)
	// A URL with one host is first taken for a single server, and may turn out to be a cluster's node.
	if errors.Is(err, errClusterNode) && option.ForceSingleClient {
		option.ForceSingleClient = false
		return connect(ctx, option, config)
	}
	return store, err
}

func connect(ctx context.Context, option rueidis.ClientOption, config Config) (stores.Store, error) {
	c, err := transport.Dial(ctx, option)
	if err != nil {
		return nil, explainDial(option, err)
	}
	return open(ctx, c, config)
}

// New returns a store on the application's client, which Close leaves open. The
// client must not send to replicas what is not marked read-only, and a cluster's
// must have neither ReplicaOnly nor SendToReplicas. Commits go over its pool for
// blocking commands.
func New(ctx context.Context, client rueidis.Client, config Config) (stores.Store, error) {
	namespace, err := remote.Namespace(config.Namespace)
	if err != nil {
		return nil, err
	}
	config.Namespace = namespace
	return open(ctx, transport.Borrow(client), config)
}

func open(ctx context.Context, c *transport.Conn, config Config) (stores.Store, error) {
	engine, err := newEngine(ctx, c, config)
	if err != nil {
		c.Close()
		return nil, err
	}
	return remote.Guard(engine, config.Options), nil
}

// newEngine inspects the server or the cluster, and returns the store that suits it.
func newEngine(ctx context.Context, c *transport.Conn, config Config) (stores.Store, error) {
	if c.IsCluster() {
		if err := inspectCluster(ctx, c, config); err != nil {
			return nil, err
		}
		return newCluster(c, config), nil
	}
	runID, err := inspect(ctx, c, config)
	if err != nil {
		return nil, err
	}
	return newPrimary(c, config, runID), nil
}
