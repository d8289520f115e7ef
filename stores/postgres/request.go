package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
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
	batch pgx.Batch
	// used and missing hold the spaces taken to have a table, and to have none.
	used, missing []string
	// commits says that the request must not be repeated if it may have arrived.
	commits bool

	stopped error // a visit's own error
	reached bool  // the server answered all before COMMIT
}

// send makes a request. It calls build for each attempt, which must then ask only
// for what earlier ones did not deliver.
func (e *engine) send(ctx context.Context, build func(*request)) error {
	limited, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		r := request{engine: e}
		if build(&r); r.batch.Len() == 0 {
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

func unknownOutcome(err error) error { return fmt.Errorf("%w: %w", stores.ErrUnknownOutcome, err) }

// try sends the request once. If it fails, again says whether to repeat it.
func (r *request) try(ctx context.Context) (again bool, err error) {
	conn, err := r.pool.Acquire(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Release() // closes a connection that is left in a failed transaction
	if err = conn.SendBatch(ctx, &r.batch).Close(); err == nil || r.stopped != nil {
		return false, err
	}
	if r.commits && !r.certainlyFailed(err) {
		return false, unknownOutcome(err)
	}
	switch sqlState(err) {
	case "42P01", "3F000": // the table or its schema is gone
		for _, space := range r.used {
			r.tables.Delete(space)
		}
		return true, err
	case "40001", "40P01": // serialization failure, deadlock
		return true, err
	case "42501":
		return false, fmt.Errorf("%w: the user needs rights to the store's schema and tables; for a new store, have an administrator run "+
			"CREATE SCHEMA %s AUTHORIZATION that_user", err, sqlstore.Quote(r.schema))
	case "XX001", "XX002":
		return false, errs.New(stores.ErrCorrupt, "%w", err)
	}
	return errors.Is(err, errStale) || conn.Conn().IsClosed(), err
}

// certainlyFailed reports whether a commit was never sent, or the server refused it.
func (r *request) certainlyFailed(err error) bool {
	if _, unsent := errors.AsType[pgx.ErrPreprocessingBatch](err); unsent || errors.Is(err, errStale) {
		return true
	}
	// Class 08 is also how a pooler reports that it lost the server. And a server
	// can end the session after it has committed.
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && !strings.HasPrefix(refusal.Code, "08") && (!r.reached || refusal.SeverityUnlocalized == "ERROR")
}

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// rows queues a query, and calls each for every row, after reading it into dest.
func (r *request) rows(query string, args, dest []any, each func() error) {
	r.batch.Queue(query, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, dest, each)
		return err
	})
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

func (r *request) planByIndex() *pgx.QueuedQuery { return r.batch.Queue("SELECT " + indexOnly) }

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
