package catalog

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/logentry"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// An entity gets a new change log, in a space of its own, each time that its records are
// replaced. So a log never holds changes from both sides of a migration or a copy.

const (
	logInfix = "$log"
	// LogIDLength is the length of Entity.Log.
	LogIDLength = 12
)

func newLogID() string {
	var id [LogIDLength / 2]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

// LogSpace returns the space of the entity's change log, or "" if it has none.
func (e *Entity) LogSpace() string {
	if e.Log == "" {
		return ""
	}
	return e.Name + logInfix + e.Log
}

// IsLogSpace reports whether a space is that of a change log.
func IsLogSpace(space string) bool {
	name, id, found := strings.Cut(space, logInfix)
	return found && name != "" && len(id) == LogIDLength
}

// LogExpiry returns when a log entry that is written now expires, in Unix milliseconds.
//
// Writers' clocks differ, so entries do not expire in the log's order. They outlive the
// retention by a grace period, so that those within it have no gap between them.
func (e *Entity) LogExpiry(now time.Time) int64 { return now.Add(e.Changes + e.LogGrace()).UnixMilli() }

// LogGrace returns how long a log entry is kept beyond the retention.
func (e *Entity) LogGrace() time.Duration { return min(max(e.Changes/10, time.Second), time.Hour) }

// CheckLogSupported returns ErrUnsupported if the entity needs a log, and the store keeps none.
func (e *Entity) CheckLogSupported(c stores.Capabilities) error {
	if e.Changes == 0 || c.Logs {
		return nil
	}
	cause := "the store's driver keeps no logs"
	if !c.Atomic || !c.Ordered {
		cause = "the store is unordered"
	}
	err := errs.New(errs.ErrUnsupported, "%s, so it cannot commit a change with its record: remove the tag changes", cause)
	return errs.InRecord(e.Name, nil, err)
}

// endLog tells the watchers of the entity's log, if it has one, that no change will follow.
func (e *Entity) endLog(tx *txn.Tx) {
	if e.Log == "" {
		return
	}
	now := time.Now()
	entry := logentry.Begin(nil, logentry.Header{Kind: logentry.Reset, Time: now.UnixMilli(), Generation: e.Generation})
	tx.Append(stores.Append{Log: e.LogSpace(), Value: logentry.Seal(entry), Expires: e.LogExpiry(now)})
}
