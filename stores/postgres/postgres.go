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
// whatever the database's default isolation level. Open refuses a server with
// fsync, synchronous_commit or full_page_writes off, and a standby unless the
// store is read-only. Whether a failover keeps every commit depends on the
// server's replication.
//
// A get, a scan of any number of ranges, a count and a commit are one round trip
// each, once the connection has prepared their statements. Concurrent gets of
// one key each share a request. Gets are split at 10,000 keys, and scans at 1,000
// ranges. The last range of a scan is fetched 10,000 rows at a time.
//
// A commit takes advisory locks, so only those that touch the same keys wait for
// each other. Checks of one key do not. A commit that writes has a whole space to
// itself if it checks a range there. Past 64 keys, it has the spaces where it
// names the most to itself too. A commit without writes takes no lock. Rows
// changed by other programs bypass these locks.
//
// When a connection breaks, a read goes on over another. A commit that had been
// sent is [stores.ErrUnknownOutcome], and is not sent again. Expiry goes by the
// server's clock. Expired rows are hidden at once, and deleted in the
// background, every ten seconds, and by Close if the store wrote any that expire.
//
// # Tables
//
// The schema is kvmap_NAME, for the namespace NAME. The first write creates it.
// For a user without the CREATE right on the database, create it beforehand and
// make the user its owner. Each space is a table of the same name, with the
// columns key, value and expires (Unix milliseconds, 0 for never). A name of
// more than 56 bytes is shortened with a digest, and kept as the table's comment.
//
// # Limits
//
// A key has up to 2,600 bytes, a value 128 MiB, and a commit 256 MiB.
package postgres

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/merge"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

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
}

// New returns a store that borrows connections from pool, and leaves no setting
// changed on them. Its Close leaves the pool open.
func New(ctx context.Context, pool *pgxpool.Pool, cfg Config) (stores.Store, error) {
	return start(ctx, pool, cfg, func() {})
}

type engine struct {
	pool      *pgxpool.Pool
	closePool func()
	timeout   time.Duration
	schema    string
	gets      *merge.Getter
	// tables maps the spaces that were last seen to have a table to their *table.
	// It is a hint: every request finds out if it was wrong, and is then made again.
	tables sync.Map
}

func start(ctx context.Context, pool *pgxpool.Pool, cfg Config, closePool func()) (_ stores.Store, err error) {
	e := &engine{pool: pool, closePool: closePool, timeout: cmp.Or(cfg.Timeout, time.Minute)}
	e.gets = merge.New(e.fetch)
	if e.schema, err = sqlstore.Prefix(cfg.Namespace); err == nil {
		err = e.vetServer(ctx, cfg)
	}
	if err != nil {
		closePool()
		return nil, err
	}
	return sqlstore.New(e, cfg.Options, sweepInterval), nil
}

func (e *engine) vetServer(ctx context.Context, cfg Config) error {
	var off string
	var standby bool
	err := e.send(ctx, func(r *request) {
		r.row(`SELECT coalesce(string_agg(name, ' and '), ''), pg_is_in_recovery()
			FROM unnest('{fsync,synchronous_commit,full_page_writes}'::text[]) name WHERE current_setting(name) = 'off'`,
			nil, &off, &standby)
	})
	switch {
	case err != nil:
		return err
	case standby && !cfg.ReadOnly:
		return errs.New(stores.ErrUnsupported, "the PostgreSQL server is a standby: connect to the primary, or open the store read-only")
	case off != "" && !cfg.Relaxed:
		return errs.New(stores.ErrUnsupported,
			"the PostgreSQL server has %s off, so a crash can lose commits: turn that on, or add durability=relaxed to the URL", off)
	}
	return nil
}

// Capabilities keeps a key within a B-tree entry (2,704 bytes with its header),
// and a commit well within a message (1 GiB).
func (e *engine) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true,
		MaxKey: maxKey, MaxValue: 128 << 20, MaxBatchOps: 1 << 22, MaxBatchBytes: 256 << 20,
	}
}

const maxKey = 2600

func (e *engine) Close() error {
	e.gets.Wait()
	e.closePool()
	return nil
}
