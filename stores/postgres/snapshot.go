package postgres

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

const (
	// stopClockSQL keeps the server's time for the rest of the transaction, and stoppedClockSQL reads it.
	stopClockSQL    = `set_config('kvmap.snapshot_time', (` + serverTimeSQL + `)::text, true)`
	stoppedClockSQL = `current_setting('kvmap.snapshot_time')::bigint`
	// rewindSQL ends each of a snapshot's requests. It undoes a failure, and gives up the
	// locks on the tables that were read, for which a DropSpace would wait.
	rewindSQL = "ROLLBACK TO SAVEPOINT opened"
)

var errDropped = errors.New("a space was dropped after it began")

// snapshot is a REPEATABLE READ transaction. It serves one call at a time.
type snapshot struct {
	reader
	engine *engine
	pooled *pgxpool.Conn
	// rewinding counts the goroutine that follows a failed request. Until it ends, the connection and lost are its.
	rewinding sync.WaitGroup
	lost      error
	// missedTable says that the call under way has already named a table that is gone.
	missedTable bool
}

// pooledSnapshots is the default limit behind a pooler. There each snapshot holds one of the
// server's connections, which all clients share and whose number the store cannot see.
const pooledSnapshots = 2

// snapshotLimit returns how many snapshots may be open, given the user's choice or 0.
func (e *engine) snapshotLimit(chosen int) int {
	size := int(e.pool.Stat().MaxConns())
	switch {
	case chosen > 0:
		return min(chosen, size-1)
	case e.behindPooler.Load():
		return min(pooledSnapshots, size/2)
	}
	return size / 2
}

// Snapshot implements [stores.Snapshotter].
func (e *engine) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	if err := e.snapshotSlots.Take(ctx); err != nil {
		return nil, err
	}
	s := &snapshot{engine: e}
	s.sendRead = s.send
	err := e.send(ctx, func(r *request) {
		r.keepConn = func(pooled *pgxpool.Conn) { s.pooled = pooled }
		r.queueExec("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
		r.statements = append(r.statements, r.serverCheck("SELECT "+serverStateSQL, nil))
		r.queueExec("SELECT " + stopClockSQL + ", " + plannerSettingsSQL)
		r.queueExec("SAVEPOINT opened")
	})
	if err != nil {
		e.snapshotSlots.Release()
		return nil, err
	}
	return sqlstore.Share(s), nil
}

func (s *snapshot) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	return s.fetch(ctx, keys, visit)
}

func (s *snapshot) Spaces(ctx context.Context) ([]string, error) { return s.listTables(ctx) }

// Close does not wait for the server.
func (s *snapshot) Close() error {
	s.engine.snapshotSlots.Prolong()
	s.engine.draining.Go(func() {
		defer s.engine.snapshotSlots.Release()
		defer s.pooled.Release() // which drops a connection that is still in the transaction
		s.rewinding.Wait()
		_ = s.exec("ROLLBACK")
	})
	return nil
}

func (s *snapshot) exec(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), s.engine.drainTimeout)
	defer cancel()
	return s.pooled.Conn().PgConn().Exec(ctx, sql).Close()
}

// send is [engine.send] inside the transaction.
func (s *snapshot) send(ctx context.Context, build func(*request)) error {
	s.rewinding.Wait()
	if s.lost != nil {
		return s.lost
	}
	s.missedTable = false
	return s.engine.sendBy(ctx, build, s.attempt)
}

// attempt is [request.attempt] on the snapshot's connection.
func (s *snapshot) attempt(ctx context.Context, r *request) (again bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	for i := range r.statements {
		r.statements[i].sql = strings.ReplaceAll(r.statements[i].sql, serverTimeSQL, stoppedClockSQL)
	}
	r.confirmSameTables()
	r.queueExec(rewindSQL)
	r.conn = connectionOf(s.pooled.Conn())
	r.conn.requests++
	r.pipeline = r.conn.PgConn().StartPipeline(context.Background())
	err = r.tracedExchange(ctx)
	if err == nil {
		return false, nil
	}
	if ctx.Err() != nil {
		s.rewinding.Go(func() { s.rewind(r, err) })
		return false, err
	}
	s.rewind(r, err)
	if s.lost != nil {
		return false, s.lost
	}
	return r.handleFailure(err)
}

// rewind readies the transaction for another request after one has failed, or else sets s.lost.
func (s *snapshot) rewind(r *request, failure error) {
	ctx, cancel := context.WithTimeout(context.Background(), r.drainTimeout)
	defer cancel()
	r.closePipeline(ctx)
	if s.exec(rewindSQL) != nil || errors.Is(failure, errDropped) {
		s.lose(failure)
		return
	}
	if !isMissingTable(failure) {
		return
	}
	// The first time, the cache may be out of date. The retry names only tables that the snapshot has.
	if s.missedTable {
		s.lose(errDropped)
	}
	s.missedTable = true
}

// lose does not wrap the cause, since an earlier call's cancellation must not pass for that of a later one.
func (s *snapshot) lose(cause error) {
	s.lost = stores.Errorf(stores.ErrSnapshotLost, "the snapshot is lost (%v): read again", cause)
}

// confirmSameTables ends the request with errDropped if a table that it has read is not the one that the
// transaction's snapshot has by that name. The server goes by the latest names, and the newer table
// would seem empty. This comes after the reads, whose locks keep the tables as they are.
func (r *request) confirmSameTables() {
	if len(r.used) == 0 {
		return
	}
	r.queueRows(`SELECT FROM pg_class WHERE relname = ANY ($2::text[]::name[]) AND relnamespace = (`+schemaIDSQL+`)
		AND oid IS DISTINCT FROM to_regclass(format('%I.%I', $1::text, relname))::oid`,
		[]any{r.schema, tableNames(r.used)}, nil, func() error { return errDropped })
}
