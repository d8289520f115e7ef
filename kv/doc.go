// Package kv keeps typed values, counters and locks under string keys, on any
// store, with no struct or tags.
//
//	db, err := mapper.Open(ctx, "app.db")
//	codes, err := kv.Open[string](ctx, db, "codes")
//	err = codes.Set(ctx, "ada", "401772", kv.TTL(10*time.Minute))
//	code, err := codes.Get(ctx, "ada")
//
// [Open] gives a [Map] of values, [OpenCounters] one of numbers to add to, and
// [OpenLocks] locks that hold across processes. All are safe for concurrent use.
//
// A Map is an ordinary entity of its DB, named kv.NAME. It joins the DB's
// transactions, reads through its cache, and returns package mapper's errors.
// Locks are the entity kv-locks, and stay out of transactions and the cache.
package kv
