// Package sqlite is a store in an SQLite database, in pure Go. It can share a
// file with the application's own tables, and with other processes.
//
// # URL
//
//	sqlite:PATH
//	sqlite:PATH?namespace=NAME
//
// The path is taken literally, up to the first question mark. A missing file is
// created, for its owner alone. A namespace keeps several stores apart in one
// file: up to 57 letters, digits, _ and -, by default "default". The parameter
// durability=relaxed is accepted and changes nothing. Any other is an error.
// [New] takes a database that the application has opened.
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
// SQLite has no checksums on its pages, so damage can hide records. It takes damage to
// its WAL for a write cut short, and drops the commits from there on. A WAL is left
// only while the file is open, and after a crash.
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
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/group"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
	modernc "modernc.org/sqlite"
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
// modernc.org/sqlite. The store borrows a connection for each call, so it
// prepares its statements each time, and is slower than one opened by URL. Its
// Close leaves db open.
//
// Unless cfg.ReadOnly is set, New puts the file in WAL mode, which lasts. Unless
// cfg.Relaxed is set, it refuses a database in memory, and connections whose
// synchronous setting is below FULL.
func New(ctx context.Context, db *sql.DB, cfg Config) (stores.Store, error) {
	if _, ok := db.Driver().(*modernc.Driver); !ok {
		return nil, errs.New(stores.ErrUnsupported, "the database's driver is %T: open it with that of modernc.org/sqlite", db.Driver())
	}
	return start(ctx, db, cfg, false)
}

type engine struct {
	names
	readers, writer *pool
	queue           *group.Queue[*stores.Batch]
	own             *sql.DB // nil if the database is the application's
	secured         bool    // the WAL is known to be on the disk; belongs to the writer
}

func start(ctx context.Context, db *sql.DB, cfg Config, own bool) (stores.Store, error) {
	e := &engine{readers: newPool(db, max(4, runtime.GOMAXPROCS(0)), own), writer: newPool(db, 1, own)}
	e.queue = group.New(e.applyGroup)
	if own {
		e.own = db
	}
	if !cfg.Relaxed {
		e.writer.vet = requireSync
	}
	if err := e.setUp(ctx, cfg); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return sqlstore.New(e, cfg.Options, sweepInterval), nil
}

func (e *engine) setUp(ctx context.Context, cfg Config) (err error) {
	if e.names, err = newNames(cfg.Namespace); err != nil {
		return err
	}
	if cfg.ReadOnly {
		_, err := e.Spaces(ctx) // shows that the file is a database
		return err
	}
	return e.writer.with(ctx, func(s *session) error {
		var mode string
		switch err := s.row("PRAGMA journal_mode = WAL", nil, &mode); {
		case err != nil || mode == "wal":
			return err
		case !cfg.Relaxed:
			return notDurable("journal_mode is "+mode, "use a file that can be put in WAL mode")
		case e.writer.db.Stats().MaxOpenConnections != 1:
			return errs.New(stores.ErrInvalid, "each connection to a database in memory can have its own data: call SetMaxOpenConns(1)")
		}
		return nil
	})
}

// requireSync vets a connection for writing. The setting belongs to each
// connection, and the application can change it on its own.
func requireSync(s *session) error {
	const full = 2
	var level int
	if err := s.row("PRAGMA synchronous", nil, &level); err != nil {
		return err
	}
	if level < full {
		return notDurable(fmt.Sprint("synchronous is ", level), "open the database with _pragma=synchronous(FULL)")
	}
	_, err := s.exec("PRAGMA fullfsync = ON") // on macOS, fsync alone stops at the drive's cache
	return err
}

func notDurable(setting, remedy string) error {
	return errs.New(stores.ErrUnsupported, "SQLite's %s, so a crash can lose commits: %s, or set Config.Relaxed", setting, remedy)
}

func (e *engine) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true,
		MaxKey: 32_000, MaxValue: 128 << 20, MaxBatchOps: 1 << 24, MaxBatchBytes: math.MaxInt32 / 2,
	}
}

func (e *engine) Close() error {
	err := errors.Join(e.readers.close(), e.writer.close())
	if e.own != nil {
		err = errors.Join(err, e.own.Close())
	}
	return err
}
