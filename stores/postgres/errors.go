package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/sqlstore"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// rollbackCodes are the SQLSTATEs, or prefixes of them, that prove that the server rolled the
// transaction back. The codes that poolers give when they lose a server prove nothing, and are left
// out: 08P01 (PgBouncer), 58000 (pgcat) and XX000 (Supavisor).
var rollbackCodes = []string{
	"0A",             // feature not supported
	"21", "22", "23", // cardinality, data, constraint
	"25", "26", // transaction state, statement name
	"2B", "3F", // dependent objects, schema name
	"40001", "40P01", // serialization failure, deadlock
	"42", "44", // syntax or rights, check option
	"53", "54", "55", // resources, limits, lock not available
	"57014",          // cancelled or timed out
	"P0",             // raised by a trigger
	"XX001", "XX002", // damaged table or index
}

// sessionEndCodes are the SQLSTATEs with which the server deliberately ends a session: on an
// administrator's command or a shutdown, or after a timeout for an idle session, an idle
// transaction or a long transaction.
var sessionEndCodes = []string{"57P01", "57P05", "25P03", "25P04"}

// outageCodes are the SQLSTATEs of a server that takes no requests for now: its connection has
// failed, it has too many, or it is shutting down, has crashed or is starting.
var outageCodes = []string{"08000", "08001", "08003", "08006", "53300", "57P01", "57P02", "57P03"}

// poolerOutages begin PgBouncer's messages for the same. It has one code, 08P01, for these and for a wrong password.
var poolerOutages = []string{
	"server conn crashed", "server shutting down", "server login has been failing", "pgbouncer cannot connect",
	"no more connections allowed", "query_wait_timeout", "client_login_timeout",
}

// markUnavailable gives its kind to the error of a request whose context has not ended.
func markUnavailable(err error) error {
	if !isOutage(err) {
		return err
	}
	return remote.Unavailable(err)
}

func isOutage(err error) bool {
	if errors.Is(err, errNotPrimary) {
		return true
	}
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return remote.Unreachable(err) || errors.Is(err, pgconn.ErrConnClosed) ||
			errors.Is(err, context.DeadlineExceeded) // connect_timeout
	}
	if failure.Code != "08P01" {
		return slices.Contains(outageCodes, failure.Code)
	}
	return !strings.Contains(failure.Message, "authentication") &&
		slices.ContainsFunc(poolerOutages, func(text string) bool { return strings.HasPrefix(failure.Message, text) })
}

// certainlyFailed reports whether a commit that was sent and ended in err wrote nothing.
func (r *request) certainlyFailed(err error) bool {
	// The statements that detect these also keep the transaction from writing.
	if errors.Is(err, errTableAppeared) || errors.Is(err, errNotDurable) || errors.Is(err, errNotPrimary) {
		return true
	}
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return false
	}
	switch failure.SeverityUnlocalized {
	case "ERROR":
		return slices.ContainsFunc(rollbackCodes, func(code string) bool { return strings.HasPrefix(failure.Code, code) })
	case "FATAL":
		// The server answers in order, so it has not begun the COMMIT if it fails an earlier statement. A
		// pooler can drop answers, and can make up 57P01, but then names no routine.
		fromServer := r.conn.isDirect() && failure.Routine != ""
		return fromServer && !r.reachedLast && slices.Contains(sessionEndCodes, failure.Code)
	}
	return false
}

// handleFailure decides what follows a request that was sent and failed, and forgets any cached
// state that the error disproves. It reports whether to retry, and returns the error for the caller
// in case there is no retry.
func (r *request) handleFailure(err error) (again bool, _ error) {
	if r.isCommit && !r.certainlyFailed(err) {
		return false, unknownOutcome(err)
	}
	if isMissingTable(err) {
		for _, space := range r.used {
			r.tables.Delete(space)
		}
		return true, err
	}
	switch sqlState(err) {
	case "40001", "40P01": // serialization failure, deadlock
		return true, err
	case "23505": // a program that takes no locks added a key during a plain insert
		return violatesPrimaryKey(err), err
	case "26000": // a pooler or the application discards prepared statements
		r.conn.prepared.capacity = 0
		return true, err
	case "25006": // read-only transaction
		err = unsupportedServer(errNotPrimary,
			"the PostgreSQL server is read-only: connect to the primary, as a user who may write: %w", err)
	case "42501": // insufficient privilege
		return false, fmt.Errorf("%w: the user needs rights to the store's schema and tables; "+
			"for a new store, have an administrator run CREATE SCHEMA %s AUTHORIZATION the_users_role, "+
			"and for a table of another login, ALTER TABLE … OWNER TO a role that both have",
			err, sqlstore.Quote(r.schema))
	case "XX001", "XX002": // damaged table or index
		return false, stores.Errorf(stores.ErrCorrupt, "%w", err)
	}
	if errors.Is(err, errNotPrimary) {
		// A new connection may lead to the primary. If this one was new already, a retry is pointless.
		r.discard = true
		return r.conn.requests > 1, err
	}
	return errors.Is(err, errTableAppeared) || r.conn.IsClosed(), err
}

// explainConnectError explains a failure to connect for want of a primary.
func explainConnectError(err error) error {
	err = withoutRepeats(err)
	if errors.Is(err, pgconn.ErrStandbyConnection) || errors.Is(err, pgconn.ErrReadOnlyConnection) {
		return unsupportedServer(errNotPrimary,
			"each PostgreSQL server that answers is a standby or read-only: "+
				"connect to the primary, or open the store read-only: %w", err)
	}
	return err
}

// withoutRepeats drops the repeated lines of an error. pgx has a line for each
// attempt, and under sslmode=prefer it tries each address with and without TLS.
func withoutRepeats(err error) error {
	lines := strings.Split(err.Error(), "\n")
	distinct := slices.Compact(lines)
	if len(distinct) == len(lines) {
		return err
	}
	return stores.Errorf(err, "%s", strings.Join(distinct, "\n"))
}

func unknownOutcome(err error) error { return fmt.Errorf("%w: %w", stores.ErrUnknownOutcome, err) }

// violatesPrimaryKey tells a table's own key from a constraint that an administrator has added.
func violatesPrimaryKey(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.ConstraintName == primaryKeyName(failure.TableName)
}

// isMissingTable reports whether a table or its schema is gone.
func isMissingTable(err error) bool { return sqlState(err) == "42P01" || sqlState(err) == "3F000" }

// sqlState returns the code of an error from the server, or "" for any other error.
func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}
