// Package changelog writes the log of an entity that has the tag changes. Package watch reads it.
//
// A commit logs its net effect: one change for each record, from what was stored to what
// is committed. So a watcher sees no state that a reader could not have seen.
package changelog

import (
	"time"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/format/logentry"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// maxEntry is the size at which a commit's changes are split. A larger change has an entry to itself.
const maxEntry = 256 << 10

// Pending is the entities whose records a run of a transaction has changed. The zero value has none.
type Pending struct {
	// first saves the usual transaction an allocation.
	first  *entity.Layout
	others []*entity.Layout
}

// Damaged stands for an old record that could not be read. No envelope is that short.
var Damaged = []byte{0}

// Note is called after each write of a record. old is the sealed record that it replaced, or nil.
func (p *Pending) Note(tx *txn.Tx, l *entity.Layout, key, old []byte) {
	tx.Track(l.Name, key, old)
	if p.first == nil {
		p.first = l
	}
	if p.first.Name == l.Name {
		return
	}
	for _, other := range p.others {
		if other.Name == l.Name {
			return
		}
	}
	p.others = append(p.others, l)
}

// Flush appends the changes to their logs. It is called once, after the run's last write.
func (p *Pending) Flush(tx *txn.Tx) {
	if p.first == nil {
		return
	}
	now := time.Now()
	appendChanges(tx, p.first, now)
	for _, l := range p.others {
		appendChanges(tx, l, now)
	}
}

func appendChanges(tx *txn.Tx, l *entity.Layout, now time.Time) {
	remaining := 0
	for w := range tx.NetWrites(l.Name) {
		change := logentry.Change(w)
		remaining += change.MaxSize()
	}
	header := logentry.Header{Kind: logentry.Changes, Time: now.UnixMilli(), Generation: l.Generation}
	entries := make([][]byte, 0, 4)
	for w := range tx.NetWrites(l.Name) {
		change := logentry.Change(w)
		size := change.MaxSize()
		last := len(entries) - 1
		if last < 0 || size > cap(entries[last])-len(entries[last]) {
			buffer := make([]byte, 0, logentry.HeaderSize+max(size, min(remaining, maxEntry)))
			entries = append(entries, logentry.Begin(buffer, header))
			last++
		}
		entries[last] = change.AppendTo(entries[last])
		remaining -= size
	}
	for _, entry := range entries {
		tx.Append(stores.Append{Log: l.LogName, Value: logentry.Seal(entry), Expires: l.LogExpiry(now)})
	}
}
