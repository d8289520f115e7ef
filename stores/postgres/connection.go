package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A new connection costs the server a process and a login. If each call that timed
// out cost one, a short stall would leave the server too busy with logins to answer
// in time, for good. So a connection outlives the call that gives up on it.
var (
	// drainTimeout is how long a connection waits for an answer that nobody wants.
	// Then pgx closes it, and asks the server to cancel the request.
	drainTimeout = time.Second
	// transferGrace is how long a call outlasts its context to finish a write or a
	// read that is under way, since the connection is lost if that is cut short.
	transferGrace = 100 * time.Millisecond
)

// connectionKey finds a *connection in pgx's custom data.
const connectionKey = "github.com/kvmap/kvmap/stores/postgres"

// connection is what the stores on a pool know of one of its connections. It belongs
// to whoever has acquired that.
type connection struct {
	*pgx.Conn
	server   serverState // as last seen
	requests int
	prepared statementCache
	tracer   pgx.BatchTracer

	// waiting and transferring interrupt the socket when a context ends: the first at
	// once, and the second after transferGrace.
	waiting      *ctxwatch.ContextWatcher
	transferring *ctxwatch.ContextWatcher
}

func connectionOf(conn *pgx.Conn) *connection {
	data := conn.PgConn().CustomData()
	if known, ok := data[connectionKey].(*connection); ok {
		return known
	}
	config := conn.Config()
	socket := conn.PgConn().Conn()
	c := &connection{
		Conn:         conn,
		waiting:      ctxwatch.NewContextWatcher(&pgconn.DeadlineContextWatcherHandler{Conn: socket}),
		transferring: ctxwatch.NewContextWatcher(&pgconn.DeadlineContextWatcherHandler{Conn: socket, DeadlineDelay: transferGrace}),
	}
	c.tracer, _ = config.Tracer.(pgx.BatchTracer)
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		c.prepared.capacity = config.StatementCacheCapacity
		c.prepared.behindPooler = strings.Contains(config.ConnString(), "default_query_exec_mode=cache_statement")
	}
	data[connectionKey] = c
	return c
}

// direct reports whether the connection is known to stay with one server process.
// A pooler makes up the process ID that it gives its client.
func (c *connection) direct() bool {
	return c.server.backendPID != 0 && c.server.backendPID == int64(c.PgConn().PID())
}

// keepsStatements reports whether a prepared statement should last until the next request.
func (c *connection) keepsStatements() bool {
	return c.prepared.capacity > 0 && (c.direct() || c.prepared.behindPooler)
}

// withoutDeadline ends with its context, but does not say when that will be. The pool
// would put that deadline on its ping of an idle connection, and close it if it passes.
type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// drain reads what is left of a failed request's answer, ends its transaction, and
// returns the connection to the pool, which drops it if that did not work.
func (r *request) drain(pooled *pgxpool.Conn) {
	defer pooled.Release()
	ctx, cancel := context.WithTimeout(context.Background(), r.drainTimeout)
	defer cancel()
	r.conn.waiting.Watch(ctx)
	_ = r.pipeline.Close() // the caller has had its error
	r.conn.waiting.Unwatch()
	switch {
	case r.conn.IsClosed():
	case r.discard:
		_ = r.conn.Close(ctx) // it is closed in any case
	case r.conn.PgConn().TxStatus() != 'I':
		_ = r.conn.PgConn().Exec(ctx, "ROLLBACK").Close()
	}
}
