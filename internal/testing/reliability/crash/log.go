package crash

import (
	"fmt"
	"maps"
	"sync"
)

// Kind says what an Event is about.
type Kind string

// The stages of a run, in order.
const (
	Opening   Kind = "opening"
	Preparing Kind = "preparing"
	Working   Kind = "working"
	Closing   Kind = "closing"
)

// What happens within a stage.
const (
	// Committing comes before each call that writes to the store.
	Committing Kind = "committing"
	// A transaction that began is acked if it committed, and refused if it certainly
	// did not. Without either event it is in doubt.
	began   Kind = "began"
	acked   Kind = "acked"
	refused Kind = "refused"
	// done follows a migration helper or an index build, in every run that gets past it.
	done Kind = "done"
)

// Event is something that a run reports as it goes.
type Event struct {
	Kind Kind
	// Actor is the goroutine whose transaction this is.
	Actor int
	// N numbers the actor's transactions, or the migration helpers or index builds.
	N int
	// Key is the auto key that the transaction was given, if any.
	Key int64
}

// IsStep reports whether the run is about to open the store or to write to it.
func (e Event) IsStep() bool { return e.Kind == Opening || e.Kind == Committing }

// Log sums up the events of all runs on a store. Its zero value is that of a new store.
type Log struct {
	mu    sync.Mutex
	stage Kind
	// acked is the number of each actor's last acknowledged write.
	acked [writers]int
	// inDoubt counts each actor's later writes, which may or may not have happened.
	inDoubt [writers]int
	// keys has the auto key of each acknowledged write.
	keys map[writeID]int64
	// done is the number of the last migration helper or index build that finished.
	done int
	// lost is set once the events themselves show that a write was lost.
	lost error
}

type writeID struct{ actor, n int }

// Add notes an event.
func (l *Log) Add(e Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch e.Kind {
	case Committing:
	case began:
		l.inDoubt[e.Actor]++
	case refused:
		l.inDoubt[e.Actor]--
	case done:
		l.done = max(l.done, e.N)
	case acked:
		if e.N <= l.acked[e.Actor] {
			l.lost = fmt.Errorf("write %d of actor %d was acknowledged twice, so the first was lost", e.N, e.Actor)
		}
		l.acked[e.Actor] = e.N
		l.inDoubt[e.Actor] = 0
		if l.keys == nil {
			l.keys = map[writeID]int64{}
		}
		l.keys[writeID{e.Actor, e.N}] = e.Key
	default:
		l.stage = e.Kind
	}
}

// Stage returns how far the latest run came.
func (l *Log) Stage() Kind {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stage
}

// IsNew reports whether no run has begun on the store.
func (l *Log) IsNew() bool { return l.Stage() == "" }

// SnapshotWhile runs fn while no event can be added, and returns a copy of the log as it
// was at that time.
func (l *Log) SnapshotWhile(fn func()) *Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
	return &Log{stage: l.stage, inDoubt: l.inDoubt, acked: l.acked, keys: maps.Clone(l.keys), done: l.done, lost: l.lost}
}

// checkWriteCount returns an error unless the store may hold exactly the first n
// writes of an actor.
func (l *Log) checkWriteCount(actor, n int) error {
	if n < l.acked[actor] || n > l.acked[actor]+l.inDoubt[actor] {
		return fmt.Errorf("the store has %d writes of actor %d, but %d were acknowledged and %d more are in doubt",
			n, actor, l.acked[actor], l.inDoubt[actor])
	}
	return l.lost
}
