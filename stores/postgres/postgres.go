// Package postgres is a store in a PostgreSQL database, through pgx. Any number
// of processes can share it. Its tables have a schema of their own, apart from
// the application's.
//
// # URL
//
//	postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full&namespace=NAME
//
// The scheme postgresql works too. Special characters in a password, and any
// other @, must be percent-encoded. The parameters are:
//
//   - namespace, which keeps several stores apart in one database: up to 57
//     letters, digits, _ and -. The default is "default".
//   - durability=relaxed, which accepts a server that can lose commits.
//   - timeout, the longest that one request may take, such as 10s. The default is 1m.
//   - max_snapshots, how many connections may hold a snapshot. The default is half of
//     the pool, or 2 behind a pooler. One connection is always left for other calls.
//   - application_name, options, timezone, and those that [pgxpool.ParseConfig]
//     reads itself, along with the PG* environment variables: sslmode, sslrootcert,
//     sslcert, sslkey, connect_timeout (here 10 seconds by default),
//     pool_max_conns (here at least 10), default_query_exec_mode and so on.
//
// Any other is an error. [New] takes a pool that the application already has.
//
// # Guarantees
//
// The store is ordered and atomic. Commits are serializable across processes,
// whatever the database's default isolation level. The store refuses a server with
// fsync, synchronous_commit or full_page_writes off, and a standby unless it is
// read-only, with [stores.ErrUnsupported]. It checks that in Open, on each new
// connection, in each commit, and behind a pooler in each request.
//
// A get, a scan of any number of ranges, a count and a commit are one round trip
// each. Concurrent gets of one key each share a request. Gets are split at 10,000
// keys, scans at 1,000 ranges, and both at 24 spaces. The last range of a scan is
// fetched 10,000 rows at a time.
//
// A commit takes advisory locks, so only those that touch the same keys wait for
// each other. Checks of one key do not. A commit that writes has a whole space to
// itself if it checks a range there. Past 64 keys, it has the spaces where it
// names the most to itself too. A commit without writes takes no lock. Rows
// changed by other programs bypass these locks. A commit that puts 128 keys or more
// into a space is faster if all of them are new, and faster still if they ascend.
//
// When a connection breaks, a read goes on over another. A commit that had been
// sent is [stores.ErrUnknownOutcome], and is not sent again, unless the server
// itself says that it rolled it back.
//
// A call returns when its context ends, or up to 100 ms later if it is in the midst
// of sending or receiving. Its connection waits another second for the answer, and
// is then used again. If none comes, the request is cancelled on the server.
//
// Expiry goes by the server's clock. Expired rows are hidden at once, and deleted in
// the background, every ten seconds, and by Close if the store wrote any that expire.
// A failure of that goes to the default logger of [log/slog].
//
// # Logs
//
// Transactions take turns at a log, from their last statement until the server has flushed
// them and any synchronous standby has answered. So while two are under way, a store's further
// commits to that log wait, for up to 25 ms, and then share a transaction. Each keeps its own
// outcome, but waits for the locks of all. A commit has a transaction to itself if it checks
// a range or a log's end, or has over 64 operations or 64 KiB. Processes do not share
// transactions, so many that each make one commit at a time get one commit to a log for each flush.
// Every such transaction updates one row, whose old versions a long snapshot keeps, which slows them.
//
// After its transaction, and in the same round trip, a commit sends the log's name with NOTIFY, on the
// channel that is named as the schema. While a store has followers, it takes one connection out
// of the pool to LISTEN, and the pool may open another in its place. It also reads the ends of
// their logs once a second, with one get. It does that every 20 ms behind a pooler, on a standby,
// and for a minute after it has found an append that was not announced.
//
// A follower that cannot reach the server ends with [stores.ErrUnavailable]. One whose position
// a failover has lost, or that a standby has not reached yet, ends with [stores.ErrTooOld].
//
// # Snapshots
//
// A snapshot is a REPEATABLE READ transaction, and holds a connection. It
// is [stores.ErrSnapshotLost] if its connection ends, or if it reads a
// space that has since been dropped. While it is open, VACUUM keeps the rows that it can see.
//
// # Failover
//
// Given several hosts, as in postgres://a,b/shop, each new connection goes to the
// primary. A read-only store takes a standby only if it has one host, if Open finds
// no primary, or if target_session_attrs says so. Its reads can then be stale. A pool
// for [New] chooses its own host, so give it target_session_attrs=read-write.
// Whether a failover keeps every commit depends on the server's replication.
//
// # Poolers
//
// The store works behind a pooler such as PgBouncer, in session or transaction mode.
// It notices one, and then prepares no statements. If the pooler keeps prepared
// statements, as PgBouncer does in session mode or with max_prepared_statements,
// default_query_exec_mode=cache_statement is faster. Any other value of that
// parameter turns prepared statements off on a direct connection too.
//
// # Tables
//
// The schema is kvmap_NAME, for the namespace NAME. The first write creates it.
// For a user without the CREATE right on the database, create it beforehand and
// make the user, or a role of the user, its owner. Each space is a table of the same
// name, with the columns key, value and expires (Unix milliseconds, 0 for never). A name
// of more than 56 bytes is shortened with a digest, and kept as the table's comment.
// A log is such a table, laid out as [stores.NextLogPosition] says.
//
// All logins of a role share a store. A new table goes to the schema's owner if the
// user is a member of that role, or else to the user's role that has CREATE on the
// schema. A new schema goes to the database's owner, if the user is a member of that
// role and no superuser.
//
// # Limits
//
// A key has up to 2,600 bytes, a value 128 MiB, and a commit 256 MiB. A commit
// takes up to four of the server's locks for each space that it names, so one over
// a thousand spaces or more can need a higher max_locks_per_transaction.
package postgres

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/serverlog"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
	"github.com/kvmap/kvmap/stores/kit/logs"
	"github.com/kvmap/kvmap/stores/kit/merge"
	"github.com/kvmap/kvmap/stores/postgres/internal/commitqueue"
)

// sweepInterval is how often expired rows are deleted. Tests shorten it.
var sweepInterval = 10 * time.Second

// Config says how [New] uses a pool.
type Config struct {
	stores.Options
	// Namespace is as in the URL.
	Namespace string
	// Relaxed is the URL's durability=relaxed.
	Relaxed bool
	// Timeout is the longest that one request may take. 0 means a minute.
	Timeout time.Duration
	// MaxSnapshots is the URL's max_snapshots, or 0 for its default. The stores on one pool share
	// the limit of the first.
	MaxSnapshots int
}

// New returns a store that borrows connections from pool, and leaves no setting
// changed on them. Its Close leaves the pool open.
func New(ctx context.Context, pool *pgxpool.Pool, cfg Config) (stores.Store, error) {
	return start(ctx, pool, cfg, false)
}

// engine is the driver's [sqlstore.Engine]. Every operation builds a request and passes it to send.
type engine struct {
	reader
	pool      *pgxpool.Pool
	ownsPool  bool          // or else it is the application's
	timeout   time.Duration // for one request, with its retries
	schema    string
	readOnly  bool
	relaxed   bool
	gets      *merge.Getter
	commits   *commitqueue.Queue
	followers logs.Hub
	// snapshotSlots keeps part of the pool free of snapshots.
	snapshotSlots *sqlstore.Slots
	// behindPooler is what the last checkServer found.
	behindPooler atomic.Bool
	// draining counts the connections that still hold the answer to a failed request.
	draining     sync.WaitGroup
	drainTimeout time.Duration
	// tables caches the *table of each space that was last seen to have one. It may be out of date: a
	// request that finds it wrong corrects it, and is retried.
	tables sync.Map

	reports stores.Background
}

// start checks the server and returns the store. If it fails, it closes a pool that it owns.
func start(ctx context.Context, pool *pgxpool.Pool, cfg Config, ownsPool bool) (stores.Store, error) {
	e := &engine{
		pool:         pool,
		ownsPool:     ownsPool,
		timeout:      cmp.Or(cfg.Timeout, time.Minute),
		readOnly:     cfg.ReadOnly,
		relaxed:      cfg.Relaxed,
		drainTimeout: drainTimeout,
	}
	e.sendRead = e.send
	e.gets = merge.New(e.fetch)
	e.commits = commitqueue.New(e.apply)
	e.followers.Listen = serverlog.Listen(&e.followers, e, e.subscribe, &e.reports)
	if cfg.MaxSnapshots < 0 {
		e.closePool()
		return nil, stores.Errorf(stores.ErrInvalid, "MaxSnapshots is %d: give a positive number, or 0 for the default", cfg.MaxSnapshots)
	}
	schema, err := sqlstore.Prefix(cfg.Namespace)
	if err != nil {
		e.closePool()
		return nil, err
	}
	e.schema = schema
	if err := e.checkServer(ctx); err != nil {
		e.closePool()
		return nil, err
	}
	e.snapshotSlots = sqlstore.SlotsOf(pool, e.snapshotLimit(cfg.MaxSnapshots))
	return sqlstore.New(e, cfg.Options, sweepInterval), nil
}

// Capabilities keeps a key within a B-tree entry (2,704 bytes with its header),
// and a commit well within a message (1 GiB).
func (e *engine) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true, Logs: true,
		MaxKey: maxKey, MaxValue: 128 << 20, MaxBatchOps: 1 << 22, MaxBatchBytes: 256 << 20,
	}
}

const maxKey = 2600

func (e *engine) Close() error {
	e.followers.Close()
	e.commits.Wait()
	e.gets.Wait()
	e.draining.Wait()
	e.closePool()
	return nil
}

// closePool closes the pool, unless it is the application's.
func (e *engine) closePool() {
	if e.ownsPool {
		closeWithTimeout(e.pool)
	}
}
