// Package adminwire is the protocol between the command line and a running program's admin handler.
//
// A call is a POST to Dir plus its name. The body is its request in gob, and the answer is a
// gob stream of [Frame]. Reads are those of a [stores.Store], so the commands run unchanged
// over them. A write is a whole change, which the program makes through its DB.
package adminwire

import (
	"time"

	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/stores"
)

const (
	// Dir is where the calls are, below the handler's prefix.
	Dir = "/rpc/"
	// ContentType marks requests and answers. Its number rises with a change that an older release would misread.
	ContentType = "application/vnd.kvmap.rpc.1"
	// ReadOnlyHeader makes the handler treat a request of the browser as if writes were off.
	ReadOnlyHeader = "Kvmap-Read-Only"
)

// The limits that both sides know.
const (
	// MaxItems is the most keys or ranges in one request.
	MaxItems = 4096
	// MaxPage is the size from which an answer takes no further entry.
	MaxPage = 2 << 20
	// SnapshotIdle is how long the program keeps a snapshot that is neither read nor renewed.
	SnapshotIdle = 20 * time.Second
	// Heartbeat is the longest time between two frames.
	Heartbeat = 10 * time.Second
)

// Call names a call, and gives the types of its request and its results.
type Call[Request, Result any] struct {
	Name string
	// Writes says that the call changes the store.
	Writes bool
	// Timeout is the most time that the program gives it. With 0, it runs while the client waits.
	Timeout time.Duration
}

const (
	shortCall = 30 * time.Second
	longCall  = time.Hour
)

// The calls.
var (
	Open    = Call[OpenRequest, Opened]{Name: "open", Timeout: shortCall}
	Renew   = Call[Source, Nothing]{Name: "renew", Timeout: shortCall}
	Release = Call[Source, Nothing]{Name: "release", Timeout: shortCall}

	Get    = Call[GetRequest, Found]{Name: "get", Timeout: shortCall}
	Scan   = Call[ScanRequest, []Page]{Name: "scan", Timeout: shortCall}
	Count  = Call[CountRequest, int]{Name: "count", Timeout: longCall}
	Spaces = Call[Source, []string]{Name: "spaces", Timeout: shortCall}
	// Check gives the index of the first check that fails, or -1.
	Check     = Call[[]stores.Check, int]{Name: "check", Timeout: longCall}
	Integrity = Call[[]string, Nothing]{Name: "integrity", Timeout: longCall}
	// Follow has a result for each entry of the log.
	Follow = Call[stores.LogStart, stores.LogEntry]{Name: "follow"}

	// Edit may give a result together with an error, as [edit.Apply] does.
	Edit    = Call[edit.Request, edit.Result]{Name: "edit", Writes: true, Timeout: longCall}
	SetKey  = Call[edit.KeyRequest, Nothing]{Name: "setkey", Writes: true, Timeout: shortCall}
	Reindex = Call[edit.ReindexRequest, []string]{Name: "reindex", Writes: true}
)

// Nothing is the result of a call that has none. Gob cannot encode an empty struct.
type Nothing bool

// Frame is one part of an answer. An empty one is a heartbeat.
type Frame[Result any] struct {
	Result    Result
	HasResult bool
	// Last marks the end of the answer. Without it, the connection has broken.
	Last    bool
	Failure *Failure
}

// OpenRequest begins a command's reads.
type OpenRequest struct {
	// Snapshot asks for reads of one moment, if the store has snapshots.
	Snapshot bool
}

// Opened describes the program's store.
type Opened struct {
	Source       Source
	Capabilities stores.Capabilities
	// Writes says that the program allows them.
	Writes bool
}

// Source says what to read. The zero value is the store as it is at each read.
type Source struct {
	// Snapshot is the ID of one that the program holds.
	Snapshot string
	// With CheckMigrations, a read fails unless the program's count of migrations is still
	// Migrations. On a store that it owns, a migration does not wait for other readers.
	CheckMigrations bool
	Migrations      uint64
}

// GetRequest asks for some entries.
type GetRequest struct {
	Source Source
	Keys   []stores.Key
}

// Found has the entries of the keys that are present.
type Found struct {
	Entries Entries
	// Indexes has the place of each entry's key in the request.
	Indexes []int
	// Stamps has one for each entry whose key asked for it.
	Stamps []stores.Stamp
	// Omitted has the places of the keys that are present, and did not fit in the answer.
	Omitted []int
}

// ScanRequest asks for a page of the first range, and of as many others as fit.
type ScanRequest struct {
	Source Source
	Ranges []stores.Range
	// Bytes is the size from which the answer takes no further entry.
	Bytes int
}

// Page is the first entries of a range.
type Page struct {
	Entries Entries
	Scanned stores.Scanned
}

// CountRequest asks for the number of entries in a range.
type CountRequest struct {
	Source Source
	Range  stores.Range
}
