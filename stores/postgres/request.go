package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
)

// maxAttempts bounds the tries of a request that certainly changed nothing. The
// pool's size is added, since each of its connections may turn out to be dead.
const maxAttempts = 20

// errStale says that a request took a table for missing that is there.
var errStale = errors.New("a table was created meanwhile")

// request is the statements of one round trip.
type request struct {
	*engine
	statements []statement
	// used and missing hold the spaces taken to have a table, and to have none.
	used, missing []string
	// commits says that the request must not be repeated if it may have arrived.
	commits bool

	// unprepared says that the statements are too rare to be worth preparing.
	unprepared bool
	// checksServer says that a statement checks the server before any reads or writes.
	checksServer bool

	conn        *connection
	pipeline    *pgconn.Pipeline
	stopped     error // a visit's own error
	reachedLast bool  // the server answered all before the last statement, a commit's COMMIT
	discard     bool  // the connection is not to be used again
}

// send makes a request. It calls build for each attempt, which must then ask only
// for what earlier ones did not deliver.
func (e *engine) send(ctx context.Context, build func(*request)) error {
	limited, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		r := request{engine: e}
		build(&r)
		if len(r.statements) == 0 {
			return nil
		}
		again, err := r.try(limited)
		switch {
		case r.stopped != nil:
			return r.stopped
		case err == nil:
			return nil
		case limited.Err() != nil:
			return e.timedOut(ctx, err)
		case !again || attempt >= maxAttempts+int(e.pool.Stat().MaxConns()):
			return fmt.Errorf("postgres: %w", err)
		}
		time.Sleep(time.Duration(min(attempt-1, 10)) * time.Millisecond)
	}
}

// timedOut returns the context's error in place of what it did to the connection.
func (e *engine) timedOut(ctx context.Context, failure error) error {
	err := ctx.Err()
	if err == nil {
		err = errs.New(context.DeadlineExceeded, "postgres: no answer in %v: check the server, or raise the URL's timeout", e.timeout)
	}
	if errors.Is(failure, stores.ErrUnknownOutcome) {
		return unknownOutcome(err)
	}
	return err
}

// try sends the request once. If it fails, again says whether to repeat it.
func (r *request) try(ctx context.Context) (again bool, err error) {
	pooled, err := r.pool.Acquire(withoutDeadline{ctx})
	if err != nil {
		return false, diagnoseConnect(err)
	}
	if err := ctx.Err(); err != nil {
		pooled.Release()
		return false, err
	}
	r.conn = connectionOf(pooled.Conn())
	r.conn.requests++
	if r.needsServerCheck() {
		r.statements = slices.Insert(r.statements, 0, r.serverCheck("SELECT "+serverStateSQL, nil))
	}
	r.pipeline = r.conn.PgConn().StartPipeline(context.Background())
	answered := false
	defer func() {
		if answered {
			pooled.Release()
			return
		}
		r.draining.Go(func() { r.drain(pooled) })
	}()
	if err := r.tracedExchange(ctx); err != nil {
		return r.diagnose(err)
	}
	answered = true
	return false, nil
}

// exec queues a statement whose result does not matter.
func (r *request) exec(sql string, args ...any) {
	r.statements = append(r.statements, statement{sql: sql, args: args})
}

// then calls done once the statement that was queued last has succeeded.
func (r *request) then(done func(pgconn.CommandTag)) { r.statements[len(r.statements)-1].done = done }

// rows queues a query, and calls each for every row, after reading it into dest.
func (r *request) rows(query string, args, dest []any, each func() error) {
	r.statements = append(r.statements, statement{sql: query, args: args, dest: dest, each: each})
}

// row queues a query of one row or none.
func (r *request) row(query string, args []any, dest ...any) {
	r.rows(query, args, dest, func() error { return nil })
}

// indexOnly has the rest of the transaction planned once, and by the primary key.
// Otherwise the server plans a LIMIT or an array anew each time, and keeps scanning
// a table that was small when it last looked.
const indexOnly = `set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true),
	set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true)`

func (r *request) planByIndex() { r.exec("SELECT " + indexOnly) }

// table returns nil for a space taken to have no table. A request that was told
// so must call probe, before it queues anything that depends on it.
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

// probe ends the request with errStale, and keeps it from writing, if a table that
// it takes for missing is there. Unlike to_regclass, it goes by the snapshot.
func (r *request) probe() {
	if len(r.missing) == 0 {
		return
	}
	names := make([]string, len(r.missing))
	for i, space := range r.missing {
		names[i] = tableName(space)
	}
	var places []int
	r.rows(`SELECT array_agg(t.n - 1), `+refuse+` FROM unnest($2::text[]) WITH ORDINALITY t(name, n)
		WHERE EXISTS (SELECT FROM pg_class WHERE relname = t.name::name AND relnamespace = (`+schemaID+`)) HAVING count(*) > 0`,
		[]any{r.schema, names}, []any{&places, nil}, func() error {
			for _, i := range places {
				r.learn(r.missing[i])
			}
			return errStale
		})
}
