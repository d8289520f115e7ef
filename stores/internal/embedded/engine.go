// Package embedded makes a [stores.Store] of an ordered engine that this process
// owns. It adds checks, stamps, expiry and group commit to the engine's bytes.
// The bolt, Pebble and memory drivers are each an [Engine].
//
// There is one writer at a time. After each durable transaction it publishes a
// snapshot, which every read shares until the next. So reads take no lock, do
// not wait for the writer, and never see a write that could still be lost.
package embedded

import "github.com/kvmap/kvmap/stores"

// Engine is what a driver supplies. It stores each value in the form of expiry.Append,
// and returns it so: that is what "stored" means below.
type Engine interface {
	// Snapshot returns the latest durable state. It is called during an Update
	// only if the engine has used its [Publisher].
	Snapshot() (Snapshot, error)
	// Update runs fn and makes its writes durable. It does not sync if there are
	// none. Unless the error matches ErrUnknownOutcome, it leaves none behind.
	// Calls do not overlap.
	Update(fn func(Txn) error) error
	Close() error
}

// Starter is an Engine with work of its own that the published snapshot can hold up.
type Starter interface {
	// Start is called once, before any other method.
	Start(Publisher)
}

// Publisher holds the snapshot that reads share. It is safe for concurrent use. A snapshot
// that it gives up is released once the reads under way end.
type Publisher interface {
	// Refresh replaces the snapshot with a new one.
	Refresh()
	// Release gives the snapshot up, also while a new one is being made. The next read makes a new one.
	Release()
	// Revoke ends the snapshots that callers hold. Their later reads fail with the reason.
	Revoke(reason error)
}

// Snapshot is a state that does not change. It is safe for concurrent use.
type Snapshot interface {
	// Cursor returns a cursor that serves many calls. It is not closed, so it must
	// hold nothing after Done.
	Cursor() Cursor
	Release()
}

// Cursor reads for one goroutine. The bytes that it returns are valid until its
// next call. After a failure it finds nothing, and Done says why.
type Cursor interface {
	// Find looks a key up, and ends any scan.
	Find(space string, key []byte) (stored []byte, found bool)
	// Seek starts a scan of a range whose start is below its end, and Next continues
	// it. A nil key is the end. A Txn is never scanned in reverse.
	Seek(space string, start, end []byte, reverse bool) (key, stored []byte)
	Next() (key, stored []byte)
	// Spaces lists, in order, at least the spaces that have entries.
	Spaces() []string
	// Done frees what the reads since the last Done hold, and returns their error.
	Done() error
}

// Skipper is a Cursor that counts entries faster than it returns them.
type Skipper interface {
	// Skip is Next for a forward scan, but first passes over some entries that
	// never expire, and says how many.
	Skip() (skipped int, key, stored []byte)
}

// Txn is the writer's transaction. It reads its own writes.
type Txn interface {
	Cursor
	// Apply makes writes that are sorted by space and key. A crash must keep all or none.
	Apply(writes []*stores.Write) error
	// Drop removes spaces, all or none. A missing one is no error. It is the transaction's only call.
	Drop(spaces ...string) error
}

// Config says how to treat an engine.
type Config struct {
	// Reports is where the engine reports its own work in the background, or nil.
	Reports  *stores.Background
	ReadOnly bool
	// Background lets the store start goroutines: one that deletes expired entries,
	// which otherwise commits do, and those that prefetch for bulk gets.
	Background bool
	// PanicToError, if set, is called while a panic or a memory fault unwinds a read. It
	// returns the error to give instead, or nil if the engine is not the cause.
	PanicToError func(panicked any) error
}
