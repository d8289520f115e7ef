// Package stores is the contract between kvmap and a key-value engine, and the
// registry that opens an engine from a URL.
//
// A driver implements [Store], calls [Register] from an init function, and
// is tested with package storetest. It deals in bytes, and knows nothing of structs.
// The packages under stores/kit have the parts that drivers share.
//
// A store holds entries, each a key with a value and an expiry, in named spaces, which
// are like tables. It has no transactions that stay open. A reader asks for the [Stamp]
// of what it reads, and later commits a [Batch] whose checks demand that those stamps
// still hold.
package stores

import "context"

// Store holds entries in named spaces. It is safe for concurrent use.
//
// Each call is one round trip to the engine, unless the engine's limits force
// it to be split. A store neither changes its arguments nor keeps them after
// the call. A space that was never written is empty, and an expired entry is
// absent to every read and check. A call returns its context's error if that is
// done when it starts, and [ErrClosed] after Close.
//
// Reads see every commit that returned before they began, and never a write
// that could still be lost. They are not snapshots: two keys of one call may be
// read on either side of a commit.
//
// A visit function runs on the caller's goroutine, never calls the store, and
// runs none of the application's code. The bytes it is given are read-only and
// valid only until it returns. Its error ends the call and is returned as it is.
type Store interface {
	// Capabilities says what the store can do. It makes no request to the engine.
	Capabilities() Capabilities

	// Get visits each key that is present, in any order; i is its index in keys.
	// A key that is repeated is visited for each index. One that no entry could
	// have, such as an empty one, is absent.
	Get(ctx context.Context, keys []Key, visit func(i int, e Entry) error) error

	// Scan visits the entries of each range in turn; i is the range's index.
	// When visit returns false, that range ends after that entry and the next
	// one begins. The result has one element for each range.
	Scan(ctx context.Context, ranges []Range, visit func(i int, e Entry) (more bool, err error)) ([]Scanned, error)

	// Count returns how many entries Scan would visit.
	Count(ctx context.Context, r Range) (int, error)

	// Commit applies all of the batch if its checks hold. Otherwise it applies
	// none and returns a [*CheckError]. Commits are serializable against each
	// other, and durable once they return. One without writes does not sync.
	//
	// An error matches [ErrUnknownOutcome] if the batch may have been applied.
	// Every other error means that it was not.
	Commit(ctx context.Context, b *Batch) error

	// Spaces lists, in order, every space that has entries. It may also list
	// spaces that had some and have not been dropped.
	Spaces(ctx context.Context) ([]string, error)

	// DropSpace removes a space's entries, not necessarily all at once. A
	// missing space is no error.
	DropSpace(ctx context.Context, space string) error

	// Close waits for calls under way and releases the engine. A second Close
	// does nothing.
	Close() error
}

// Capabilities says what a store can do. A limit of 0 is no limit.
type Capabilities struct {
	// Ordered stores scan in byte order of the keys, in both directions, and
	// check ranges. Others scan whole spaces only, in any order.
	Ordered bool
	// Atomic stores take batches that name several keys. On others, all the
	// checks and writes of a batch name the same key.
	Atomic bool
	// Owned stores are written by this process alone.
	Owned bool
	// CountsAtOnce stores heed [Range.AtOnce].
	CountsAtOnce bool
	// Logs says that the store takes [Batch.Appends].
	Logs bool

	MaxKey        int // bytes in a key
	MaxValue      int // bytes in a value
	MaxBatchOps   int // what Batch.Ops reports
	MaxBatchBytes int // what Batch.Size reports
}

// MaxSpace is the most bytes in a space's name. A name is printable ASCII
// without spaces, and case matters.
const MaxSpace = 128

// Key asks Get for one entry.
type Key struct {
	Space string
	Bytes []byte
	// Stamp asks for the entry's stamp, and implies Fresh.
	Stamp bool
	// Fresh keeps a cache from answering, and from keeping the answer.
	Fresh bool
}

// Entry is a key with its value, which may be empty.
type Entry struct {
	Key, Value []byte
	// Expires is the Unix time in milliseconds from which the entry is absent,
	// or 0 for never.
	Expires int64
	// Stamp is set by Get, for a Key that asked for it.
	Stamp Stamp
}

// Stamp identifies the state of an entry or a range, for a later [Check] on the
// same Store. It is a digest or a revision, as suits the engine.
type Stamp [16]byte
