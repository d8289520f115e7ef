package postgres

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/postgres/internal/listen"
)

// A log is numbered, so one transaction at a time may append to it, and holds the log's end lock from
// then until it has committed. It takes that lock when nothing else is left to do. So a transaction
// that holds one waits only for the end locks of later logs, and cannot deadlock. For that, no commit
// takes an end lock any earlier: one that checks a log's end locks the whole space instead.

func isLogEnd(key []byte) bool { return string(key) == stores.LogEndKey }

// logEntries is what a transaction appends to one log, as parallel arrays.
type logEntries struct {
	table   *table
	values  byteaArray
	expires []int64
	// commits holds each entry's place in kvmap.refusals, from 1, or 0 if the transaction has one commit.
	commits []int32
}

func (l *logEntries) add(value []byte, expires int64, commit int) {
	l.values = append(l.values, value)
	l.expires = append(l.expires, expires)
	l.commits = append(l.commits, int32(commit))
}

// queueAppends adds the last statements of a transaction, and returns the logs that it may append to.
// An append is a statement after that of its lock, so that it sees what the previous holder wrote.
func (t transaction) queueAppends(r *request) (logs []string) {
	byLog := map[string]*logEntries{}
	for i, c := range t {
		if c.firstFailed < len(c.Checks) {
			continue
		}
		for _, a := range c.Appends {
			if byLog[a.Log] == nil {
				byLog[a.Log] = &logEntries{table: c.bySpace[a.Log].table}
			}
			place := i + 1
			if len(t) == 1 {
				place = 0
			}
			byLog[a.Log].add(a.Value, a.Expires, place)
		}
	}
	if len(byLog) == 0 {
		return nil
	}
	logs = slices.Sorted(maps.Keys(byLog))
	for _, log := range logs {
		l := byLog[log]
		l.add(nil, 0, 0)
		r.queueExec(`SELECT pg_advisory_xact_lock($1::bigint) WHERE `+writesAllowedSQL, r.lockID(log, []byte(stores.LogEndKey)))
		r.queueExec(l.table.appendSQL(), l.values, l.expires, l.commits)
	}
	return logs
}

// appendSQL appends the logEntries in $1 to $3, but for those of refused commits, and must agree with
// [stores.NextLogPosition]. The last value is NULL, and stands for the log's new end. If the present
// end is damaged, every position is NULL, which the table refuses.
func (t *table) appendSQL() string {
	const endKey = `decode('ff', 'hex')`
	return `WITH log_end AS MATERIALIZED (
			SELECT CASE WHEN length(pos) = 16 THEN ('x' || encode(substr(pos, 1, 8), 'hex'))::bit(64)::bigint END AS count, substr(pos, 9) AS tag
			FROM coalesce((SELECT value FROM ` + t.name + ` WHERE key = ` + endKey + `), int8send(0) || int8send(0)) pos)
		INSERT INTO ` + t.name + ` (key, value, expires)
		SELECT CASE WHEN value IS NULL THEN ` + endKey + ` ELSE pos END, coalesce(value, pos), expires FROM (
			SELECT value, expires, row_number() OVER w AS n,
				int8send(count + row_number() OVER w - 1) || lag(substr(value, 1, 8), 1, tag) OVER w AS pos
			FROM log_end, unnest($1::bytea[], $2::bigint[], $3::int[]) WITH ORDINALITY e(value, expires, member, place)
			WHERE member = 0 OR substr(current_setting('kvmap.refusals', true), member, 1) = 'n'
			WINDOW w AS (ORDER BY place)) numbered
		WHERE (value IS NOT NULL OR n > 1) AND ` + writesAllowedSQL + orReplaceSQL
}

// hasDamagedLogEnd reports whether a commit failed as appendSQL says.
func hasDamagedLogEnd(err error) bool { return sqlState(err) == "23502" } // not-null violation

// queueNotifications follows COMMIT. A transaction that notifies holds a lock of the whole server
// until it has been flushed. So this is one of its own, which needs no flush.
func (r *request) queueNotifications(logs []string) {
	if len(logs) == 0 {
		return
	}
	r.onSuccess(func(pgconn.CommandTag) { r.committed = true })
	r.queueExec(`SELECT count(pg_notify($1::text, log)), set_config('synchronous_commit', 'off', true) FROM unnest($2::text[]) log`,
		r.schema, logs)
	r.afterCommit = 1
}

// FollowLog implements [stores.LogFollower].
func (e *engine) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return e.followers.Follow(ctx, e, start)
}

// subscribe is a serverlog.Subscribe. It takes a connection out of the pool for good, and the pool
// can open another. It does nothing where LISTEN cannot work.
func (e *engine) subscribe(ctx context.Context, ready func(), notify func(log string)) error {
	var conn *pgx.Conn
	err := e.send(ctx, func(r *request) {
		r.statements = append(r.statements, r.serverCheck("SELECT "+serverStateSQL, nil))
		r.keepConn = func(pooled *pgxpool.Conn) {
			if !r.conn.isDirect() || r.conn.server.standby {
				pooled.Release()
				return
			}
			conn = pooled.Hijack()
		}
	})
	if err != nil || conn == nil {
		return err
	}
	return listen.Run(ctx, conn, e.schema, ready, notify)
}

// ReportTo implements [stores.Reporter].
func (e *engine) ReportTo(receive func(stores.Activity)) { e.reports.ReportTo(receive) }
