package postgres

import (
	"context"
	"net"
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

// connectionKey is the key under which a *connection is kept in pgx's custom data.
const connectionKey = "github.com/kvmap/kvmap/stores/postgres"

// connection is a pgx connection with this driver's state for it, which all the stores on a pool
// share. Only the goroutine that has acquired the connection may use it.
type connection struct {
	*pgx.Conn
	server   serverState // as last seen
	requests int         // how many it has carried, counting the current one
	prepared statementCache
	args     arguments       // of the statement that is being written
	tracer   pgx.BatchTracer // the application's, or nil
	// hasPlannerSettings says that plannerSettingsSQL holds for the whole session.
	hasPlannerSettings bool

	// These interrupt the socket when a context ends: waitWatcher at once, and transferWatcher after
	// transferGrace.
	waitWatcher     *ctxwatch.ContextWatcher
	transferWatcher *ctxwatch.ContextWatcher
}

// connectionOf returns the driver's state for conn, and creates it on first use.
func connectionOf(conn *pgx.Conn) *connection {
	data := conn.PgConn().CustomData()
	if known, ok := data[connectionKey].(*connection); ok {
		return known
	}
	config := conn.Config()
	socket := conn.PgConn().Conn()
	c := &connection{
		Conn:            conn,
		waitWatcher:     newWatcher(socket, 0),
		transferWatcher: newWatcher(socket, transferGrace),
	}
	c.tracer, _ = config.Tracer.(pgx.BatchTracer)
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		c.prepared.capacity = config.StatementCacheCapacity
		c.prepared.evenBehindPooler = strings.Contains(config.ConnString(), "default_query_exec_mode=cache_statement")
	}
	data[connectionKey] = c
	return c
}

func newWatcher(socket net.Conn, delay time.Duration) *ctxwatch.ContextWatcher {
	return ctxwatch.NewContextWatcher(&pgconn.DeadlineContextWatcherHandler{Conn: socket, DeadlineDelay: delay})
}

// isDirect reports whether the connection is known to stay with one server process.
// A pooler makes up the process ID that it gives its client.
func (c *connection) isDirect() bool {
	return c.server.backendPID != 0 && c.server.backendPID == int64(c.PgConn().PID())
}

// keepsStatements reports whether a prepared statement should last until the next request.
func (c *connection) keepsStatements() bool {
	return c.prepared.capacity > 0 && (c.isDirect() || c.prepared.evenBehindPooler)
}

// withoutDeadline is a context that ends with its parent but reports no deadline. The pool would
// apply a deadline to its ping of an idle connection, and close the connection if it passed.
type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// drain reads what is left of a failed request's answer, ends its transaction, and
// returns the connection to the pool, which drops it if that did not work.
func (r *request) drain(pooled *pgxpool.Conn) {
	defer pooled.Release()
	ctx, cancel := context.WithTimeout(context.Background(), r.drainTimeout)
	defer cancel()
	r.closePipeline(ctx)
	if r.conn.IsClosed() {
		return
	}
	if r.discard {
		_ = r.conn.Close(ctx) // it ends up closed even after an error
		return
	}
	const idle = 'I' // not in a transaction
	if r.conn.PgConn().TxStatus() != idle {
		_ = r.conn.PgConn().Exec(ctx, "ROLLBACK").Close()
	}
}

// closePipeline reads what is left of a failed request's answer. If ctx ends first, the connection is closed.
func (r *request) closePipeline(ctx context.Context) {
	r.conn.waitWatcher.Watch(ctx)
	defer r.conn.waitWatcher.Unwatch()
	_ = r.pipeline.Close() // the caller has had its error
}
