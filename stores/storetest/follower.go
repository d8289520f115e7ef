package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// journal is the log of the cases that need only one.
const journal = "things$log"

// followTimeout ends a follower that waits for an entry which never comes.
const followTimeout = 30 * time.Second

// entryOf returns an append whose value is a tag and then text.
func entryOf(log, text string) stores.Append {
	tag := make([]byte, stores.LogTagSize)
	_, _ = rand.Read(tag) // never fails
	return stores.Append{Log: log, Value: append(tag, text...)}
}

func textOf(e stores.LogEntry) string { return string(e.Value[min(len(e.Value), stores.LogTagSize):]) }

// sendAppends commits appends with a write of key. Any goroutine may call it.
func (s *harness) sendAppends(checks []stores.Check, key string, appends ...stores.Append) error {
	return s.store.Commit(s.ctx, &stores.Batch{Checks: checks, Writes: []stores.Write{put(home, key, "v")}, Appends: appends})
}

// appendTexts appends to the journal, in one commit.
func (s *harness) appendTexts(texts ...string) {
	s.Helper()
	s.appendUntil(0, texts...)
}

func (s *harness) appendUntil(expires int64, texts ...string) {
	s.Helper()
	appends := make([]stores.Append, len(texts))
	for i, text := range texts {
		appends[i] = entryOf(journal, text)
		appends[i].Expires = expires
	}
	s.must("Commit of appends", s.sendAppends(nil, "a", appends...))
}

// getter is a store or a snapshot.
type getter interface {
	Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error
}

func (s *harness) logEnd(from getter, log string) []byte {
	s.Helper()
	var end entry
	s.must("Get of LogEnd", from.Get(s.ctx, []stores.Key{stores.LogEnd(log)}, func(_ int, e stores.Entry) error {
		if e.Expires != 0 {
			return errors.New("the end of a log expires")
		}
		end = copyEntry(e)
		return nil
	}))
	return []byte(end.value)
}

// follower takes a log's entries one at a time. Between them, it is stalled in its yield.
type follower struct {
	s      *harness
	next   func() (stores.LogEntry, error, bool)
	stop   func()
	cancel context.CancelFunc
}

// follow returns a follower, which begins at its first read. The end of the case stops it.
func (s *harness) follow(start stores.LogStart) *follower {
	ctx, cancel := context.WithTimeout(s.ctx, followTimeout)
	next, stop := iter.Pull2(stores.FollowLog(ctx, s.store, start))
	s.Cleanup(func() {
		cancel()
		stop()
	})
	return &follower{s: s, next: next, stop: stop, cancel: cancel}
}

// after follows the journal from a position.
func (s *harness) after(position []byte) *follower {
	return s.follow(stores.LogStart{Log: journal, After: position})
}

// read returns the next entry. Any one goroutine at a time may call it.
func (f *follower) read() (stores.LogEntry, error) {
	e, err, ok := f.next()
	if !ok {
		return e, errors.New("the follower ended without an error")
	}
	return e, err
}

// want demands that the next entries have these texts, and returns them.
func (f *follower) want(texts ...string) []stores.LogEntry {
	f.s.Helper()
	entries := make([]stores.LogEntry, len(texts))
	for i, text := range texts {
		e, err := f.read()
		if err != nil || textOf(e) != text {
			f.s.Fatalf("FollowLog: got the entry %.40q and error %v, want the entry %.40q", textOf(e), err, text)
		}
		entries[i] = e
	}
	return entries
}

// wantEnd demands that the follower yields an error next, and nothing after it.
func (f *follower) wantEnd(what string, want error) {
	f.s.Helper()
	_, err := f.read()
	f.s.wantError(what, err, want)
	if _, _, more := f.next(); more {
		f.s.Fatalf("%s: the follower went on after its error", what)
	}
}

// whileWaiting calls act once the follower, which is at the log's end, has had time
// to begin waiting. It returns what the follower then yields.
func (f *follower) whileWaiting(act func()) (e stores.LogEntry, err error) {
	f.s.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		e, err = f.read()
	}()
	defer func() { <-done }()
	time.Sleep(20 * time.Millisecond)
	act()
	<-done
	return e, err
}
