package postgres

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// serverState is what a store demands of its server, as one transaction saw it.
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
	// errNotPrimary is a failure that a connection to another server may not have.
	errNotPrimary = errors.New("not the primary")
	errNotDurable = errors.New("not durable")
)

// refusal returns an error that matches cause and stores.ErrUnsupported.
func refusal(cause error, format string, args ...any) error {
	return errs.New(errors.Join(stores.ErrUnsupported, cause), format, args...)
}

// admit returns why the store cannot use a server, if it cannot.
func (e *engine) admit(server serverState) error {
	if server.standby && !e.readOnly {
		return refusal(errNotPrimary, "the PostgreSQL server is a standby: connect to the primary, or open the store read-only; "+
			"an application's pool of several hosts needs target_session_attrs=read-write")
	}
	if server.settingsOff != "" && !e.relaxed {
		return refusal(errNotDurable,
			"the PostgreSQL server has %s off, so a crash can lose commits: turn that on, or add durability=relaxed to the URL",
			server.settingsOff)
	}
	return nil
}

// checkServer makes a request that only checks the server.
func (e *engine) checkServer(ctx context.Context) error {
	return e.send(ctx, func(r *request) {
		r.statements = append(r.statements, r.serverCheck("SELECT "+serverStateSQL, nil))
	})
}

// serverCheck returns a statement that ends the request unless the server is
// admitted. The query gives serverStateSQL, and then a column for each of more.
func (r *request) serverCheck(query string, args []any, more ...any) statement {
	r.checksServer = true
	var server serverState
	return statement{
		sql:  query,
		args: args,
		dest: append([]any{&server.settingsOff, &server.standby, &server.backendPID}, more...),
		each: func() error {
			r.conn.server = server
			return r.admit(server)
		},
	}
}

// needsServerCheck reports whether the request must check the server before it
// reads. A pooler can change servers between any two transactions.
func (r *request) needsServerCheck() bool {
	if r.checksServer {
		return false
	}
	return !r.conn.direct() || r.admit(r.conn.server) != nil
}
