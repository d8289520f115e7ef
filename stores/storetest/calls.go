package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/stores"
)

func ignoreEntry(int, stores.Entry) error { return nil }

func ignoreEntries(int, stores.Entry) (bool, error) { return true, nil }

// reads returns, by name, a call of each method that takes a visit function. The
// calls read the keys a and b of home.
func (s *harness) reads() map[string]func(visit func() error) error {
	return map[string]func(func() error) error{
		"Get": func(visit func() error) error {
			keys := []stores.Key{keyOf(home, "a"), keyOf(home, "b")}
			return s.store.Get(s.ctx, keys, func(int, stores.Entry) error { return visit() })
		},
		"Scan": func(visit func() error) error {
			ranges := []stores.Range{{Space: home}, {Space: home}}
			_, err := s.store.Scan(s.ctx, ranges, func(int, stores.Entry) (bool, error) { return true, visit() })
			return err
		},
	}
}

// callEverything returns the error of each kind of call.
func (s *harness) callEverything(ctx context.Context) map[string]error {
	errs := map[string]error{}
	errs["Get"] = s.store.Get(ctx, []stores.Key{keyOf(home, "a")}, ignoreEntry)
	errs["Get of no keys"] = s.store.Get(ctx, nil, ignoreEntry)
	_, errs["Scan"] = s.store.Scan(ctx, []stores.Range{{Space: home}}, ignoreEntries)
	_, errs["Count"] = s.store.Count(ctx, stores.Range{Space: home})
	_, errs["Spaces"] = s.store.Spaces(ctx)
	errs["Commit"] = s.store.Commit(ctx, &stores.Batch{Writes: []stores.Write{put(home, "a", "late")}})
	errs["Commit of checks"] = s.store.Commit(ctx, &stores.Batch{Checks: when(absent(home, "missing"))})
	errs["Commit of nothing"] = s.store.Commit(ctx, &stores.Batch{})
	errs["DropSpace"] = s.store.DropSpace(ctx, "others")
	return errs
}

func argumentsAreNotChanged(s *harness) {
	s.fill(home, "a", "b", "c")
	// Every slice has spare capacity, where an append would show.
	buffer := []byte("cba....")
	c := buffer[0:1]
	b := buffer[1:2]
	a := buffer[2:3]
	keys := []stores.Key{{Space: home, Bytes: c}, {Space: home, Bytes: a, Stamp: true}, {Space: home, Bytes: c}}
	ranges := []stores.Range{{Space: home, Limit: 1}}
	batch := stores.Batch{
		Checks: when(stores.Check{Kind: stores.Present, Space: home, Key: c}),
		Writes: []stores.Write{{Space: home, Key: c, Value: b, Expires: inAnHour()}},
	}
	if s.Ordered {
		ranges = append(ranges, stores.Range{Space: home, Start: a, End: c, Resume: a, Stamp: true})
	}
	if s.Atomic {
		batch.Checks = append(batch.Checks, stores.Check{Kind: stores.Present, Space: home, Key: a})
		batch.Writes = append(batch.Writes, stores.Write{Space: home, Key: a, Value: c})
	}
	before := fmt.Sprint(string(buffer), keys, ranges, batch)

	s.must("Get", s.store.Get(s.ctx, keys, ignoreEntry))
	_, err := s.store.Scan(s.ctx, ranges, ignoreEntries)
	s.must("Scan", err)
	s.must("Commit", s.store.Commit(s.ctx, &batch))
	if after := fmt.Sprint(string(buffer), keys, ranges, batch); after != before {
		s.Fatalf("the arguments were\n%s\nand are now\n%s", before, after)
	}
}

func argumentsAreNotKept(s *harness) {
	key := make([]byte, 1)
	value := make([]byte, 1)
	for _, b := range []byte("abc") {
		key[0] = b
		value[0] = b
		s.write(stores.Write{Space: home, Key: key, Value: value, Expires: inAnHour()})
		s.verifyGet(stores.Key{Space: home, Bytes: key})
	}
	key[0] = 'x'
	value[0] = 'x'
	s.verifyGet(keyOf(home, "x"))
	s.verifyAll()

	_, scanned, err := s.scan(1, stores.Range{Space: home})
	s.must("Scan", err)
	resume := scanned[0].Resume
	before := bytes.Clone(resume)
	s.verifyPages(2, stores.Range{Space: home})
	if !bytes.Equal(resume, before) {
		s.Fatalf("a later Scan changed Resume from %q to %q, but the caller owns it", before, resume)
	}
	clear(resume[:cap(resume)])
	s.verifyAll()
}

func visitErrorEndsTheCall(s *harness) {
	s.fill(home, "a", "b")
	// A driver must not take it for its engine's error, and wrap or retry it.
	own := fmt.Errorf("from the visit: %w", context.DeadlineExceeded)
	for name, read := range s.reads() {
		for range 2 {
			visits := 0
			err := read(func() error {
				visits++
				return own
			})
			if err != own || visits != 1 { //nolint:errorlint // the contract is about the very same error
				s.Fatalf("%s: got error %v after %d visits, want the visit's own error after one", name, err, visits)
			}
			s.verifyAll()
		}
	}
	s.fill(home, "c")
}

// goroutineID returns the number of the calling goroutine.
func goroutineID() string {
	stack := make([]byte, 64)
	return string(bytes.Fields(stack[:runtime.Stack(stack, false)])[1])
}

func visitRunsOnTheCallersGoroutine(s *harness) {
	s.fill(home, "a", "b")
	for name, read := range s.reads() {
		s.runWorkers(func(int) error {
			caller := goroutineID()
			return read(func() error {
				if goroutineID() != caller {
					return errors.New(name + " visits on another goroutine")
				}
				return nil
			})
		})
	}
}

func doneContextIsRefused(s *harness) {
	s.fill(home, "a")
	s.fill("others", "a")
	s.verifyAll()
	cancelled, cancel := context.WithCancel(s.ctx)
	cancel()
	expired, cancel := context.WithTimeout(s.ctx, -time.Second)
	defer cancel()
	for _, ctx := range []context.Context{cancelled, expired} {
		for name, err := range s.callEverything(ctx) {
			s.wantError(name+" with a context that is done", err, ctx.Err())
		}
	}
	s.verifyAll()
}

func closedStoreRefusesCalls(s *harness) {
	s.fill(home, "a")
	s.verifyAll()
	s.must("Close", s.store.Close())
	s.must("a second Close", s.store.Close())
	for name, err := range s.callEverything(s.ctx) {
		s.wantError(name+" after Close", err, stores.ErrClosed)
	}
}

func closeWaitsForCalls(s *harness) {
	s.fill(home, "a")
	var closeErr error
	closed := make(chan struct{})
	closeStore := sync.OnceFunc(func() {
		go func() {
			closeErr = s.store.Close()
			close(closed)
		}()
	})
	err := s.reads()["Get"](func() error {
		closeStore()
		select {
		case <-closed:
			return errors.New("it was still under way when Close returned")
		case <-time.After(30 * time.Millisecond):
			return nil
		}
	})
	closeStore()
	<-closed
	s.must("Get", err)
	s.must("Close", closeErr)
}

func closeRacesWithCalls(s *harness) {
	const closers = 2
	var busy sync.WaitGroup // holds the closers back until the other workers are making calls
	var closed atomic.Bool
	busy.Add(workers - closers)
	s.runWorkers(func(worker int) error {
		if worker < closers {
			defer closed.Store(true)
			busy.Wait()
			return s.store.Close()
		}
		err := s.callBesideClose()
		busy.Done()
		if err != nil {
			return err
		}
		for !closed.Load() {
			runtime.Gosched()
			if err := s.callBesideClose(); err != nil {
				return err
			}
		}
		return nil
	})
}

// callBesideClose makes each kind of call, and allows no error but ErrClosed.
func (s *harness) callBesideClose() error {
	for name, err := range s.callEverything(s.ctx) {
		if err != nil && !errors.Is(err, stores.ErrClosed) {
			return fmt.Errorf("%s beside Close: %w", name, err)
		}
	}
	return nil
}
