package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// maxAttempts bounds the tries of a request that certainly changed nothing. The
// pool's size is added, since each of its connections may turn out to be dead.
const maxAttempts = 20

// errTableAppeared says that a table exists which the request assumed to be missing.
var errTableAppeared = errors.New("a table was created meanwhile")

// request is one attempt at one round trip: the statements to send, and then the state of sending
// them.
type request struct {
	*engine
	statements []statement
	// used lists the spaces that the request assumes to have a table, and missing those it assumes to have none.
	used    []string
	missing []string
	// isCommit says that the request must not be repeated if it may have arrived.
	isCommit bool
	// afterCommit counts the statements that follow COMMIT. Once committed is set, their failure is none of the request.
	afterCommit int
	committed   bool

	// unprepared says that the statements are too rare to be worth preparing.
	unprepared bool
	// needsIndexScans says that the statements must be planned under plannerSettingsSQL.
	needsIndexScans bool
	// checksServer says that a statement checks the server before any reads or writes.
	checksServer bool
	// keepConn, if set, is given the connection after a success, in place of the pool.
	keepConn func(*pgxpool.Conn)

	conn        *connection
	pipeline    *pgconn.Pipeline
	visitErr    error // the error of the caller's visit function, which is returned unwrapped
	reachedLast bool  // every statement before the last, or in a commit before COMMIT, has been answered
	discard     bool  // the connection is not to be used again
}

// send makes a request, and retries it while that is safe. It calls build for each attempt, to
// queue the statements. build must ask only for what earlier attempts did not deliver.
func (e *engine) send(ctx context.Context, build func(*request)) error {
	return e.sendBy(ctx, build, func(ctx context.Context, r *request) (bool, error) { return r.attempt(ctx) })
}

// reader has the reads that the store and its snapshots share.
type reader struct {
	sendRead func(ctx context.Context, build func(*request)) error
}

// sendBy is send with the function that makes each attempt.
func (e *engine) sendBy(ctx context.Context, build func(*request), try func(context.Context, *request) (again bool, err error)) error {
	limited, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		r := request{engine: e}
		build(&r)
		if len(r.statements) == 0 {
			return nil
		}
		again, err := try(limited, &r)
		if r.visitErr != nil {
			return r.visitErr
		}
		if err == nil {
			return nil
		}
		if limited.Err() != nil {
			return e.timedOut(ctx, err)
		}
		if !again || attempt >= maxAttempts+int(e.pool.Stat().MaxConns()) {
			return markUnavailable(fmt.Errorf("postgres: %w", err))
		}
		time.Sleep(time.Duration(min(attempt-1, 10)) * time.Millisecond)
	}
}

// timedOut returns the error for a request that ran out of time, which is clearer than the I/O
// error that this caused. An unknown outcome stays one.
func (e *engine) timedOut(ctx context.Context, failure error) error {
	err := ctx.Err()
	if err == nil {
		err = stores.Errorf(context.DeadlineExceeded,
			"postgres: no answer in %v: check the server, or raise the URL's timeout", e.timeout)
	}
	if errors.Is(failure, stores.ErrUnknownOutcome) {
		return unknownOutcome(err)
	}
	if ctx.Err() != nil {
		return err
	}
	return markUnavailable(err)
}

// attempt sends the request once. If it fails, again says whether to repeat it.
func (r *request) attempt(ctx context.Context) (again bool, err error) {
	pooled, err := r.pool.Acquire(withoutDeadline{ctx})
	if err != nil {
		return false, explainConnectError(err)
	}
	if err := ctx.Err(); err != nil {
		pooled.Release()
		return false, err
	}
	r.conn = connectionOf(pooled.Conn())
	r.conn.requests++
	setsSession := r.prependPlannerSettings()
	if r.needsServerCheck() {
		r.statements = slices.Insert(r.statements, 0, r.serverCheck("SELECT "+serverStateSQL, nil))
	}
	r.pipeline = r.conn.PgConn().StartPipeline(context.Background())
	answered := false
	defer func() {
		switch {
		case !answered:
			r.draining.Go(func() { r.drain(pooled) })
		case r.keepConn != nil:
			r.keepConn(pooled)
		default:
			pooled.Release()
		}
	}()
	err = r.tracedExchange(ctx)
	if err != nil && r.committed {
		return false, nil // the commit stands, and followers find it by polling
	}
	if err != nil {
		return r.handleFailure(err)
	}
	answered = true
	if setsSession { // only now, since a failure rolls the settings back
		r.conn.hasPlannerSettings = true
	}
	return false, nil
}

// queueExec queues a statement whose result does not matter.
func (r *request) queueExec(sql string, args ...any) {
	r.statements = append(r.statements, statement{sql: sql, args: args})
}

// onSuccess calls done once the statement that was queued last has succeeded.
func (r *request) onSuccess(done func(pgconn.CommandTag)) {
	r.statements[len(r.statements)-1].onSuccess = done
}

// query returns the statement for a query. Each of its rows is scanned into dest, and then onRow is called.
func (r *request) query(sql string, args, dest []any, onRow func() error) statement {
	return statement{sql: sql, args: args, onRow: func(row *pgconn.ResultReader) error {
		if err := pgx.ScanRow(r.conn.TypeMap(), row.FieldDescriptions(), row.Values(), dest...); err != nil {
			return err
		}
		return onRow()
	}}
}

// queueRows queues a query.
func (r *request) queueRows(sql string, args, dest []any, onRow func() error) {
	r.statements = append(r.statements, r.query(sql, args, dest, onRow))
}

// queueEntries queues a query that selects key, value and expires, and calls onEntry for each row.
// The entry's bytes are valid until that returns.
func (r *request) queueEntries(sql string, args []any, onEntry func(stores.Entry) error) {
	r.statements = append(r.statements, statement{sql: sql, args: args, onRow: func(row *pgconn.ResultReader) error {
		columns := row.Values()
		expires := columns[2]
		if len(expires) != 8 {
			return stores.Errorf(stores.ErrCorrupt, "a row's expires is NULL or no bigint: undo the change to its table")
		}
		return onEntry(stores.Entry{Key: columns[0], Value: columns[1], Expires: int64(binary.BigEndian.Uint64(expires))})
	}})
}

// queueRow queues a query of one row or none.
func (r *request) queueRow(query string, args []any, dest ...any) {
	r.queueRows(query, args, dest, func() error { return nil })
}

// table returns a space's table from the cache, or nil if it has none there. After a nil, the
// request must call confirmMissingTables before it queues anything that relies on the space being
// empty.
func (r *request) table(space string) *table {
	if t, ok := r.tables.Load(space); ok {
		r.used = append(r.used, space)
		return t.(*table)
	}
	if sqlstore.ValidSpace(space) {
		r.missing = append(r.missing, space)
	}
	return nil
}

// confirmMissingTables queues a query for the tables that the request assumes to be missing. If one
// exists, that blocks the writes, updates the cache and ends the request with errTableAppeared. It
// reads pg_class because to_regclass ignores the transaction's snapshot.
func (r *request) confirmMissingTables() {
	if len(r.missing) == 0 {
		return
	}
	var existing []int
	r.queueRows(`SELECT array_agg(t.n - 1), `+blockWritesSQL+` FROM unnest($2::text[]) WITH ORDINALITY t(name, n)
		WHERE EXISTS (SELECT FROM pg_class WHERE relname = t.name::name AND relnamespace = (`+schemaIDSQL+`)) HAVING count(*) > 0`,
		[]any{r.schema, tableNames(r.missing)}, []any{&existing, nil}, func() error {
			for _, i := range existing {
				r.rememberTable(r.missing[i])
			}
			return errTableAppeared
		})
}
