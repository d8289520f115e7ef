package postgres

import (
	"cmp"
	"hash/fnv"
	"iter"
	"maps"
	"slices"
)

// Commits exclude each other with advisory locks, which cover absent keys too.
// A commit either locks a space exclusively, or shares it and locks its keys:
// exclusively to write them, and shared to check them. All take their locks in one
// order, so they cannot deadlock. Every version of this driver must agree on lockID.

// maxKeyLocks keeps a commit to its share of the server's lock table, which by
// default holds 64 locks for each connection.
const maxKeyLocks = 64

// maxTables does the same for other requests. A transaction holds a lock on each table that it has
// used, and on the table's two indexes, until it ends.
const maxTables = 24

// splitRequests splits items, in order, into parts that each fit one request: at most maxItems
// items, in at most maxTables spaces.
func splitRequests[T any](items []T, maxItems int, space func(T) string) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		start := 0
		spaces := make([]string, 0, maxTables)
		for i, item := range items {
			name := space(item)
			known := slices.Contains(spaces, name)
			if i-start == maxItems || !known && len(spaces) == maxTables {
				if !yield(items[start:i]) {
					return
				}
				start = i
				spaces = spaces[:0]
				known = false
			}
			if !known {
				spaces = append(spaces, name)
			}
		}
		if start < len(items) {
			yield(items[start:])
		}
	}
}

// lockSet maps the ID of each advisory lock to whether it is exclusive.
type lockSet map[int64]bool

func (l lockSet) add(id int64, exclusive bool) { l[id] = l[id] || exclusive }

// lockID returns the advisory lock of a key. With no key it is the lock of the whole space, and
// with no space either, that of the schema.
func (e *engine) lockID(space string, key []byte) int64 {
	h := fnv.New64a()
	h.Write([]byte(e.schema + " " + space + " "))
	h.Write(key)
	return int64(h.Sum64())
}

// addLocks adds a commit's locks. The spaces with the fewest keys get key locks first. A space
// is locked whole if its keys exceed what is left of maxKeyLocks, or if a range or a log's end in it is checked.
func (e *engine) addLocks(locks lockSet, parts []*spaceBatch) {
	left := maxKeyLocks
	byKeyCount := func(a, b *spaceBatch) int { return cmp.Compare(a.keyCount(), b.keyCount()) }
	for _, p := range slices.SortedFunc(slices.Values(parts), byKeyCount) {
		whole := len(p.rangeChecks) > 0 || p.keyCount() > left || slices.ContainsFunc(p.checkKeys, isLogEnd)
		locks.add(e.lockID(p.space, nil), whole)
		if whole {
			continue
		}
		left -= p.keyCount()
		for _, key := range p.checkKeys {
			locks.add(e.lockID(p.space, key), false)
		}
		for _, key := range slices.Concat(p.putKeys, p.deleteKeys) {
			locks.add(e.lockID(p.space, key), true)
		}
	}
}

const (
	// blockWritesSQL sets a flag that keeps the rest of the transaction from writing. Raising an error
	// would do that too, but would fill the server's log and lose the prepared statements.
	blockWritesSQL = `set_config('kvmap.refused', 'yes', true)`
	// writesAllowedSQL tests that flag. Every write of a commit has it in its WHERE clause.
	writesAllowedSQL = `current_setting('kvmap.refused') = 'no'`
	// commitTimeSQL is the time that lockSQL read, so that all of a commit's checks agree on it.
	commitTimeSQL = `(SELECT current_setting('kvmap.now')::bigint)`
	// unexpiredAtCommitSQL is like unexpiredSQL, at that time.
	unexpiredAtCommitSQL = `(expires = 0 OR expires > ` + commitTimeSQL + `)`

	// lockSQL takes the locks in $1, exclusively where $2 says so, and then reads the clock. It returns
	// the server's state, and blocks the writes if the server is not durable, unless $3 is true. The
	// keepalives make the server free the locks within half a minute if the client vanishes in the
	// middle of a request.
	lockSQL = `SELECT ` + serverStateSQL + `, concat(set_config('kvmap.now', ` + serverTimeSQL + `::text, true),
		set_config('kvmap.refused', CASE WHEN $3::boolean OR ` + settingsOffSQL + ` = '' THEN 'no' ELSE 'yes' END, true),
		set_config('tcp_keepalives_idle', '10', true), set_config('tcp_keepalives_interval', '2', true), ` + plannerSettingsSQL + `)
		FROM (SELECT count(CASE WHEN exclusive THEN pg_advisory_xact_lock(id) ELSE pg_advisory_xact_lock_shared(id) END) AS n
			FROM unnest($1::bigint[], $2::boolean[]) l(id, exclusive)) taken WHERE n >= 0`
)

// queueTransaction wraps the statements that body queues in a transaction that holds the locks.
// Each statement takes a new snapshot, and so sees what the locks' previous holders wrote. With no
// locks, the transaction is read-only and uses one snapshot throughout.
func (r *request) queueTransaction(locks lockSet, body func()) {
	ids := slices.AppendSeq(make([]int64, 0, len(locks)), maps.Keys(locks))
	slices.Sort(ids)
	exclusive := make([]bool, len(ids))
	for i, id := range ids {
		exclusive[i] = locks[id]
	}
	if len(locks) > 0 {
		r.queueExec("BEGIN ISOLATION LEVEL READ COMMITTED")
	} else {
		r.queueExec("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	}
	r.statements = append(r.statements, r.serverCheck(lockSQL, []any{ids, exclusive, r.relaxed}, nil))
	body()
	r.queueExec("COMMIT")
}
