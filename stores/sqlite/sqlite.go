// Package sqlite is a store in an SQLite database, in pure Go. It can share a
// file with the application's own tables, and with other processes.
//
// # URL
//
//	sqlite:PATH
//	sqlite:PATH?namespace=NAME
//	sqlite:PATH?driver=sqlite3
//
// The path is taken literally, up to the first question mark. A missing file is
// created, for its owner alone. A namespace keeps several stores apart in one
// file: up to 57 letters, digits, _ and -, by default "default". The parameter
// durability=relaxed is accepted and changes nothing. An unknown one is an error.
// [New] takes a database that the application has opened.
//
// # Other SQLite drivers
//
// Two copies of SQLite in one process do not see each other's locks, and corrupt a
// file that both open. The store's own copy is modernc.org/sqlite. In a program
// that has registered another with database/sql, as GORM does, a URL is refused
// until it names the driver to use:
//
//	driver=sqlite3  github.com/mattn/go-sqlite3, if the program uses the file through it
//	driver=sqlite   modernc.org/sqlite, if the program uses the file through it or not at all
//
// A file cannot be shared with any other driver in the same process. Windows has
// no such hazard, and needs no parameter.
//
// # Guarantees
//
// The store is ordered and atomic. A commit is on disk when it returns, and
// commits that arrive during a sync share the next one. The file is put in WAL
// mode, so reads go on beside the writer. That needs a local disk: processes on
// several machines cannot share it.
//
// One connection writes at a time, across all processes. A call waits for its
// turn until its context ends, or for 30 seconds, and then fails with nothing
// written. Expiry goes by the machine's clock. Expired rows are hidden at once,
// and deleted in the background, every second, and by Close if the store wrote
// any that expire.
//
// When the WAL passes 16 MiB, writes pause until the reads under way have ended, and
// it is emptied. A read that outlasts the pause of 250 ms keeps it growing: the store
// logs that, tries again at twice the size with twice the pause, up to 4 seconds,
// and empties the WAL once that read has ended.
//
// A snapshot is a read transaction on a connection of its own. Up to 64 can be open, or
// half of what SetMaxOpenConns allows, so a database of one connection has none. Writes do not
// pause for a snapshot of their own store that is older than 250 ms: the WAL grows until it ends.
//
// A commit wakes the followers of its logs in the same store at once. To learn of other
// processes' commits, a store reads the ends of the followed logs every 15 ms, while it has followers.
//
// SQLite has no checksums on its pages, so damage can hide records from reads.
// [stores.CheckIntegrity] finds that. SQLite takes damage to its WAL for a write cut
// short, and drops the commits from there on. Where later commits show that it was
// none, opening the store logs the loss, and CheckIntegrity and [Backup] report it.
// A WAL is left only while the file is open, and after a crash.
//
// # Tables
//
// Each space is a table with the columns key, expires (Unix milliseconds, 0 for
// never) and value, created by the first write. The space users is the table
// "kvmap_NAME.users", for the namespace NAME. SQLite ignores case in
// names, so a capital letter or a ^ has a ^ put before it.
//
// # Limits
//
// A key has up to 32,000 bytes, a value 128 MiB, and a commit 1 GiB.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/group"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
	"github.com/kvmap/kvmap/stores/kit/logs"
)

const sweepInterval = time.Second

// Config says how [New] uses a database.
type Config struct {
	stores.Options
	// Namespace is as in the URL.
	Namespace string
	// Relaxed accepts a database that can lose a commit in a crash.
	Relaxed bool
}

// New returns a store in a database that was opened with the driver of
// modernc.org/sqlite or of github.com/mattn/go-sqlite3, which GORM uses. The store
// borrows a connection for each call, so it prepares its statements each time, and
// is slower than one opened by URL. Its Close leaves db open.
//
// Unless cfg.ReadOnly is set, New puts the file in WAL mode, which lasts. Unless
// cfg.Relaxed is set, it refuses a database in memory and connections whose
// synchronous setting is OFF, and raises NORMAL to FULL for its own commits.
func New(ctx context.Context, db *sql.DB, cfg Config) (stores.Store, error) {
	if db == nil {
		return nil, stores.Errorf(stores.ErrInvalid, "the *sql.DB is nil")
	}
	if err := checkDriver(ctx, db); err != nil {
		return nil, err
	}
	return start(ctx, db, cfg, false)
}

// engine is the driver's [sqlstore.Engine].
type engine struct {
	tableNames
	reader
	snapshots snapshots
	readers   *pool
	writer    *pool                       // of one session
	queue     *group.Queue[*stores.Batch] // gathers concurrent commits into one transaction
	ownedDB   *sql.DB                     // nil if the database is the application's
	followers logs.Hub

	// lostCommits says that the WAL was damaged when the store was opened.
	lostCommits bool

	wal writeAheadLog
	// walMayBeLarge is set by each write, so that shrinkWAL need not look at the WAL of an idle store.
	walMayBeLarge atomic.Bool
	shrinker      sync.WaitGroup
	stopShrinker  context.CancelFunc
}

// start returns a store on db. With own, the store keeps its connections between calls, and closes
// db when it is closed or fails to start.
func start(ctx context.Context, db *sql.DB, cfg Config, own bool) (stores.Store, error) {
	e := &engine{
		readers: newPool(db, max(4, runtime.GOMAXPROCS(0)), own),
		writer:  newPool(db, 1, own),
	}
	e.withView = e.read
	e.followers.Listen = e.pollLogs
	e.wal.hasLongSnapshot = e.snapshots.anyIsLong
	e.queue = group.New(e.applyGroup)
	if own {
		e.ownedDB = db
	}
	e.writer.onOpen = func(s *session) error { return prepareWriter(s, cfg.Relaxed) }
	background, cancel := context.WithCancel(context.Background())
	e.stopShrinker = cancel
	if err := e.setUp(ctx, cfg); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if !cfg.ReadOnly {
		e.shrinker.Go(func() { e.shrinkWAL(background) })
	}
	return checkedStore{sqlstore.New(e, cfg.Options, sweepInterval), e}, nil
}

func (e *engine) setUp(ctx context.Context, cfg Config) (err error) {
	if e.tableNames, err = newTableNames(cfg.Namespace); err != nil {
		return err
	}
	if err := e.readers.withSession(ctx, e.detectLostCommits); err != nil {
		return err
	}
	if cfg.ReadOnly {
		if _, err := e.Spaces(ctx); err != nil { // shows that the file is a database
			return err
		}
		return e.readers.withSession(ctx, e.setUpSnapshots)
	}
	return e.writer.withSession(ctx, func(s *session) error {
		if err := e.enableWAL(s, cfg.Relaxed); err != nil {
			return err
		}
		return e.setUpSnapshots(s)
	})
}

// enableWAL puts the file in WAL mode. If relaxed, it accepts a database that cannot have one,
// such as one in memory.
func (e *engine) enableWAL(s *session, relaxed bool) error {
	var mode string
	if err := s.queryRow("PRAGMA journal_mode = WAL", nil, &mode); err != nil {
		return err
	}
	if mode == "wal" {
		return nil
	}
	if !relaxed {
		return notDurable("journal_mode is "+mode, "use a file that can be put in WAL mode")
	}
	if e.writer.db.Stats().MaxOpenConnections != 1 {
		return stores.Errorf(stores.ErrInvalid,
			"each connection to a database in memory can have its own data: call SetMaxOpenConns(1)")
	}
	return nil
}

// prepareWriter sets a connection up for writing. The settings belong to each
// connection, and the application can change them on its own.
func prepareWriter(s *session, relaxed bool) error {
	// Not every driver ends SQLite's own wait for a lock when the context does.
	if err := s.overridePragma("busy_timeout", busyTimeout.Milliseconds()); err != nil {
		return err
	}
	if relaxed {
		return nil
	}
	const ( // the levels of PRAGMA synchronous
		off  = 0
		full = 2
	)
	level, err := s.readPragma("synchronous")
	if err != nil {
		return err
	}
	if level == off { // the application's checkpoints would not sync the store's commits either
		return notDurable("synchronous is OFF", "open the database with _synchronous=FULL")
	}
	if level < full {
		if err := s.overridePragma("synchronous", full); err != nil {
			return err
		}
	}
	_, err = s.exec("PRAGMA fullfsync = ON") // on macOS, fsync alone stops at the drive's cache
	return err
}

func notDurable(setting, remedy string) error {
	return stores.Errorf(stores.ErrUnsupported,
		"SQLite's %s, so a crash can lose commits: %s, or set Config.Relaxed", setting, remedy)
}

func (e *engine) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true, Logs: true,
		MaxKey: 32_000, MaxValue: 128 << 20, MaxBatchOps: 1 << 24, MaxBatchBytes: math.MaxInt32 / 2,
	}
}

func (e *engine) Close() error {
	e.followers.Close()
	e.stopShrinker()
	e.shrinker.Wait()
	err := errors.Join(e.snapshots.close(), e.readers.close(), e.writer.close())
	if e.ownedDB != nil {
		err = errors.Join(err, e.ownedDB.Close())
	}
	return err
}
