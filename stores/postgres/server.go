package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kvmap/kvmap/stores"
)

// serverState is what decides whether the store can use a server, as one transaction saw it.
type serverState struct {
	settingsOff string // the settings for durability that are off
	standby     bool
	backendPID  int64
}

const (
	settingsOffSQL = `concat_ws(' and ',
		CASE current_setting('fsync') WHEN 'off' THEN 'fsync' END,
		CASE current_setting('synchronous_commit') WHEN 'off' THEN 'synchronous_commit' END,
		CASE current_setting('full_page_writes') WHEN 'off' THEN 'full_page_writes' END)`
	// serverStateSQL is the columns of a serverState.
	serverStateSQL = settingsOffSQL + `, pg_is_in_recovery(), pg_backend_pid()`
)

var (
	// errNotPrimary marks the refusal of a standby or a read-only server. Another host may do.
	errNotPrimary = errors.New("not the primary")
	// errNotDurable marks the refusal of a server that can lose commits.
	errNotDurable = errors.New("not durable")
)

// unsupportedServer returns an error that matches cause and stores.ErrUnsupported.
func unsupportedServer(cause error, format string, args ...any) error {
	return stores.Errorf(errors.Join(stores.ErrUnsupported, cause), format, args...)
}

// checkServerState returns why the store cannot use a server, if it cannot.
func (e *engine) checkServerState(server serverState) error {
	if server.standby && !e.readOnly {
		return unsupportedServer(errNotPrimary, "the PostgreSQL server is a standby: "+
			"connect to the primary, or open the store read-only; "+
			"an application's pool of several hosts needs target_session_attrs=read-write")
	}
	if server.settingsOff != "" && !e.relaxed {
		return unsupportedServer(errNotDurable,
			"the PostgreSQL server has %s off, so a crash can lose commits: turn that on, or add durability=relaxed to the URL",
			server.settingsOff)
	}
	return nil
}

// checkServer makes a request that only checks the server.
func (e *engine) checkServer(ctx context.Context) error {
	return e.send(ctx, func(r *request) {
		r.statements = append(r.statements, r.serverCheck("SELECT "+serverStateSQL, nil))
		r.onSuccess(func(pgconn.CommandTag) { e.behindPooler.Store(!r.conn.isDirect()) })
	})
}

// serverCheck returns a statement that fails the request if the store cannot use the server. The
// query must select serverStateSQL, and then one column for each scan target in more.
func (r *request) serverCheck(query string, args []any, more ...any) statement {
	r.checksServer = true
	var server serverState
	dest := append([]any{&server.settingsOff, &server.standby, &server.backendPID}, more...)
	return r.query(query, args, dest, func() error {
		r.conn.server = server
		return r.checkServerState(server)
	})
}

// needsServerCheck reports whether the request must check the server before it
// reads. A pooler can change servers between any two transactions.
func (r *request) needsServerCheck() bool {
	if r.checksServer {
		return false
	}
	return !r.conn.isDirect() || r.checkServerState(r.conn.server) != nil
}
