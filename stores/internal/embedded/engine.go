// Package embedded makes a [stores.Store] of an ordered engine that this process
// owns. It adds checks, stamps, expiry and group commit to the engine's bytes.
//
// There is one writer at a time. After each durable transaction it publishes a
// snapshot, which every read shares until the next. So reads take no lock, do
// not wait for the writer, and never see a write that could still be lost.
package embedded

import "github.com/kvmap/kvmap/stores"

// Engine is what a driver supplies. Its values are in the form of expiry.Append.
type Engine interface {
	// Snapshot returns the latest durable state. It is called during an Update
	// only if that has yielded.
	Snapshot() (Snapshot, error)
	// Update runs fn and makes its writes durable. It does not sync if there are
	// none. Unless the error matches ErrUnknownOutcome, it leaves none behind.
	// Calls do not overlap.
	//
	// Calling yield, from any goroutine, has the published snapshot released once
	// the reads under way end. It is for a writer that may be waiting for that.
	Update(fn func(Txn) error, yield func()) error
	Close() error
}

// Snapshot is a state that does not change. It is safe for concurrent use.
type Snapshot interface {
	// Cursor returns a cursor that serves many calls, and is then abandoned.
	Cursor() Cursor
	Release()
}

// Cursor reads for one goroutine. The bytes that it returns are valid until its
// next call. After a failure it finds nothing, and Done says why.
type Cursor interface {
	// Find looks a key up, and ends any walk.
	Find(space string, key []byte) (stored []byte, found bool)
	// Seek starts a walk over a range that is not inverted, and Next continues
	// it. A nil key is the end. A Txn is never walked in reverse.
	Seek(space string, start, end []byte, reverse bool) (key, stored []byte)
	Next() (key, stored []byte)
	// Spaces lists, in order, at least the spaces that have entries.
	Spaces() []string
	// Done frees what the reads since the last Done hold, and returns their error.
	Done() error
}

// Skipper is a Cursor that counts entries faster than it returns them.
type Skipper interface {
	// Skip is Next for a forward walk, but first passes over some entries that
	// never expire, and says how many.
	Skip() (skipped int, key, stored []byte)
}

// Txn is the writer's transaction. It reads its own writes.
type Txn interface {
	Cursor
	// Apply makes writes, sorted by space and key, that a crash must not part.
	Apply(writes []*stores.Write) error
	// Drop removes spaces, all or none. A missing one is no error.
	Drop(spaces ...string) error
}

// Config says how to treat an engine.
type Config struct {
	ReadOnly bool
	// Background lets the store start goroutines: one that removes expired entries,
	// which otherwise commits do, and scouts for bulk gets.
	Background bool
	// Blame, if set, is called while a panic or a memory fault unwinds a read. It
	// returns the error to give instead, or nil if the engine is not the cause.
	Blame func(panicked any) error
}
