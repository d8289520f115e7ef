package crash

import (
	"fmt"
	"maps"
	"sync"
)

// Kind is what an Event tells.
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
	// A transaction that began is acked, refused or neither.
	began   Kind = "began"
	acked   Kind = "acked"
	refused Kind = "refused"
	// A helper or a build is done in every run that gets past it.
	done Kind = "done"
)

// Event is something that a run tells as it goes.
type Event struct {
	Kind Kind
	// N numbers the Actor's transactions, or the helpers or builds. Key is an auto key.
	Actor, N int
	Key      int64
}

// IsStep reports whether the run is about to open the store or to write to it.
func (e Event) IsStep() bool { return e.Kind == Opening || e.Kind == Committing }

// Log is what all runs on a store have told. Its zero value is that of a new store.
type Log struct {
	mu    sync.Mutex
	stage Kind
	// acked is each actor's last acknowledged write, and unsure counts those since
	// that may or may not have happened.
	acked, unsure [writers]int
	keys          map[write]int64
	done          int
	lost          error
}

type write struct{ actor, n int }

// Add notes an event.
func (l *Log) Add(e Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch e.Kind {
	case Committing:
	case began:
		l.unsure[e.Actor]++
	case refused:
		l.unsure[e.Actor]--
	case done:
		l.done = max(l.done, e.N)
	case acked:
		if e.N <= l.acked[e.Actor] {
			l.lost = fmt.Errorf("actor %d was acknowledged its write %d twice, so the first was lost", e.Actor, e.N)
		}
		l.acked[e.Actor] = e.N
		l.unsure[e.Actor] = 0
		if l.keys == nil {
			l.keys = map[write]int64{}
		}
		l.keys[write{e.Actor, e.N}] = e.Key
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

// During returns a copy of the log, which takes no event while fn runs.
func (l *Log) During(fn func()) *Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
	return &Log{stage: l.stage, unsure: l.unsure, acked: l.acked, keys: maps.Clone(l.keys), done: l.done, lost: l.lost}
}

// admits returns an error unless a store may hold just the first n writes of an actor.
func (l *Log) admits(actor, n int) error {
	if n < l.acked[actor] || n > l.acked[actor]+l.unsure[actor] {
		return fmt.Errorf("the store has %d writes of actor %d, who was acknowledged %d and is unsure of %d more", n, actor, l.acked[actor], l.unsure[actor])
	}
	return l.lost
}
