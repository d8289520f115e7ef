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

// maxTables keeps any other request near that share. Until its end, a transaction holds
// a lock on each table that it has used, and on the table's two indexes.
const maxTables = 24

// byTables splits items, in order, into parts of at most maxItems, which span at most
// maxTables spaces.
func byTables[T any](items []T, maxItems int, space func(T) string) iter.Seq[[]T] {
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

// lockSet says of each lock whether it is exclusive.
type lockSet map[int64]bool

func (l lockSet) add(id int64, exclusive bool) { l[id] = l[id] || exclusive }

// lockID names a key's lock, or without a key the space's, or without either the schema's.
func (e *engine) lockID(space string, key []byte) int64 {
	h := fnv.New64a()
	h.Write([]byte(e.schema + " " + space + " "))
	h.Write(key)
	return int64(h.Sum64())
}

// locksFor spends the key locks on the spaces that need the fewest.
func (e *engine) locksFor(parts []*part) lockSet {
	locks := lockSet{}
	left := maxKeyLocks
	for _, p := range slices.SortedFunc(slices.Values(parts), func(a, b *part) int { return cmp.Compare(a.keyCount(), b.keyCount()) }) {
		whole := len(p.ranges) > 0 || p.keyCount() > left
		locks.add(e.lockID(p.space, nil), whole)
		if whole {
			continue
		}
		left -= p.keyCount()
		for _, key := range p.checked {
			locks.add(e.lockID(p.space, key), false)
		}
		for _, key := range slices.Concat(p.keys, p.deleted) {
			locks.add(e.lockID(p.space, key), true)
		}
	}
	return locks
}

const (
	// refuse keeps the rest of the transaction from writing. An error would do
	// that too, but would fill the server's log and cost the prepared statements.
	refuse  = `set_config('kvmap.refused', 'yes', true)`
	allowed = `current_setting('kvmap.refused') = 'no'`
	// liveAtCommit is like live, by the one time that all of a commit's checks share.
	liveAtCommit = `(expires = 0 OR expires > (SELECT current_setting('kvmap.now')::bigint))`

	// lockSQL reads the clock once it has the locks. The keepalives have the server
	// free them within half a minute if the client vanishes halfway through a request.
	// It checks the server too, and refuses the writes unless that is durable or $3 is true.
	lockSQL = `SELECT ` + serverStateSQL + `, concat(set_config('kvmap.now', ` + serverTime + `::text, true),
		set_config('kvmap.refused', CASE WHEN $3::boolean OR ` + settingsOffSQL + ` = '' THEN 'no' ELSE 'yes' END, true),
		set_config('tcp_keepalives_idle', '10', true), set_config('tcp_keepalives_interval', '2', true), ` + indexOnly + `)
		FROM (SELECT count(CASE WHEN exclusive THEN pg_advisory_xact_lock(id) ELSE pg_advisory_xact_lock_shared(id) END) AS n
			FROM unnest($1::bigint[], $2::boolean[]) l(id, exclusive)) taken WHERE n >= 0`
)

// transact queues a transaction that holds locks around what body queues. Each of
// its statements takes a new snapshot, and so sees what the locks' last holders
// wrote. Without locks it only reads, and one snapshot serves instead.
func (r *request) transact(locks lockSet, body func()) {
	ids := slices.AppendSeq(make([]int64, 0, len(locks)), maps.Keys(locks))
	slices.Sort(ids)
	exclusive := make([]bool, len(ids))
	for i, id := range ids {
		exclusive[i] = locks[id]
	}
	if len(locks) > 0 {
		r.exec("BEGIN ISOLATION LEVEL READ COMMITTED")
	} else {
		r.exec("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	}
	r.statements = append(r.statements, r.serverCheck(lockSQL, []any{ids, exclusive, r.relaxed}, nil))
	body()
	r.exec("COMMIT")
}
