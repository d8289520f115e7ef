package all_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

// eventually calls try until it succeeds.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// awaitRecovery allows each connection that a driver holds to fail once.
func (b *bank) awaitRecovery(t *testing.T) {
	t.Helper()
	eventually(t, func() (err error) {
		for i := 0; i < 8 && err == nil; i++ {
			_, err = b.counters.Add(t.Context(), "alive", 1)
		}
		return err
	})
}

func proxied(t *testing.T, engine *servertest.Engine) (*servertest.Proxy, *bank) {
	proxy := servertest.NewProxy(t, servertest.Shared(t, engine))
	return proxy, newBank(t, proxy.URL())
}

// load signs up users and counts them, each in one transaction.
type load struct{ attempts, committed, unknown atomic.Int64 }

func (l *load) run(ctx context.Context, b *bank) {
	for ctx.Err() == nil {
		email := fmt.Sprint(l.attempts.Add(1), "@example.com")
		switch err := b.db.Update(context.WithoutCancel(ctx), func(ctx context.Context) error {
			return errors.Join(b.users.Insert(ctx, &user{Email: email}), errorOf(b.counters.Add(ctx, "users", 1)))
		}); {
		case err == nil:
			l.committed.Add(1)
		case errors.Is(err, mapper.ErrUnknownOutcome):
			l.unknown.Add(1)
		default:
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	goal := l.committed.Load() + 20
	eventually(t, func() error {
		if n := l.committed.Load(); n < goal {
			return fmt.Errorf("only %d transactions have committed, want %d", n, goal)
		}
		return nil
	})
}

func TestDBWorksAgainAfterARestartAndLosesNothing(t *testing.T) {
	eachServer(t, func(t *testing.T, engine *servertest.Engine) {
		server := servertest.New(t, engine)
		b := newBank(t, server.URL())
		var l load
		var writers sync.WaitGroup
		defer writers.Wait()
		writing, stop := context.WithCancel(t.Context())
		defer stop()
		for range 3 {
			writers.Go(func() { l.run(writing, b) })
		}
		for _, end := range []func(){server.Kill, server.Stop} {
			l.awaitProgress(t)
			end()
			ok(t, server.Restart())
		}
		l.awaitProgress(t)
		stop()
		writers.Wait()

		b.awaitRecovery(t)
		users, usersErr := b.users.Where().Count(t.Context())
		counted, err := b.counters.Get(t.Context(), "users")
		ok(t, errors.Join(usersErr, err))
		if least := l.committed.Load(); counted != int64(users) || counted < least || counted > least+l.unknown.Load() {
			t.Errorf("%d users and a count of %d, after %d commits and %d unknown outcomes", users, counted, least, l.unknown.Load())
		}
		b.verify(t)
	})
}

func TestLockIsLostWhileTheServerIsDownAndItsTokenSurvives(t *testing.T) {
	eachServer(t, func(t *testing.T, engine *servertest.Engine) {
		t.Parallel()
		server := servertest.New(t, engine)
		ctx := t.Context()
		b := newBank(t, server.URL())
		first, err := b.locks.Lock(ctx, "job")
		ok(t, err)
		server.Kill()
		<-first.Context().Done()
		ok(t, server.Restart())
		b.awaitRecovery(t)
		if err := first.Unlock(); !errors.Is(err, kv.ErrLockLost) {
			t.Errorf("Unlock gave %v, want ErrLockLost", err)
		}
		second, err := b.locks.TryLock(ctx, "job")
		ok(t, err)
		ok(t, second.Unlock())
		if second.Token() != 2 {
			t.Errorf("got the token %d, want 2", second.Token())
		}
	})
}

// dropping breaks the connection of the first request of call that has a marker.
func dropping(t *testing.T, proxy *servertest.Proxy, marker string, answered bool, call func() error) error {
	t.Helper()
	var dropped atomic.Bool
	defer proxy.Drop(servertest.Drop{Marker: []byte(marker), Answered: answered, Then: func() { dropped.Store(true) }})()
	err := call()
	if !dropped.Load() {
		t.Fatalf("no request had %q; the call gave %v", marker, err)
	}
	return err
}

func TestCommitThatLosesItsConnectionIsAppliedAtMostOnce(t *testing.T) {
	eachServer(t, func(t *testing.T, engine *servertest.Engine) {
		if engine == servertest.MongoDB {
			t.Skip("the driver learns the outcome, as the next test shows")
		}
		ctx := t.Context()
		proxy, b := proxied(t, engine)
		ada := &user{Email: "ada@example.com"}
		ok(t, b.users.Put(ctx, ada))
		for visits, answered := range []bool{false, true} {
			runs := 0
			err := dropping(t, proxy, "Reykjavik", answered, func() error {
				return errorOf(b.users.Modify(ctx, ada.ID, func(u *user) error {
					u.City = "Reykjavik"
					u.Visits++
					runs++
					return nil
				}))
			})
			b.awaitRecovery(t)
			stored, getErr := b.users.Get(ctx, ada.ID)
			ok(t, getErr)
			if !errors.Is(err, mapper.ErrUnknownOutcome) || runs != 1 || stored.Visits != visits {
				t.Errorf("got %v after %d runs, and %d visits; want ErrUnknownOutcome after 1, and %d", err, runs, stored.Visits, visits)
			}
		}

		bob := &user{Email: "bob@example.com"}
		err := dropping(t, proxy, bob.Email, true, func() error { return b.users.Insert(ctx, bob) })
		b.awaitRecovery(t)
		if _, getErr := b.users.Get(ctx, bob.ID); !errors.Is(err, mapper.ErrUnknownOutcome) || getErr != nil {
			t.Errorf("Insert gave %v, and a get by the key that it assigned %v", err, getErr)
		}
		b.verify(t)
	})
}

func TestCommitThatLosesItsConnectionToMongoDBIsAppliedOnce(t *testing.T) {
	ctx := t.Context()
	proxy, b := proxied(t, servertest.MongoDB)
	ada := &user{Email: "ada@example.com"}
	ok(t, b.users.Put(ctx, ada))
	visits := 0
	for _, marker := range []string{"bulkWrite", "commitTransaction"} {
		for _, answered := range []bool{false, true} {
			ok(t, dropping(t, proxy, marker, answered, func() error {
				return errorOf(b.users.Modify(ctx, ada.ID, func(u *user) error { u.Visits++; return nil }))
			}))
			visits++
			stored, err := b.users.Get(ctx, ada.ID)
			ok(t, err)
			if stored.Visits != visits {
				t.Fatalf("dropped at %s, answered %v: got %d visits, want %d", marker, answered, stored.Visits, visits)
			}
		}
	}
	b.verify(t)
}

func TestLockIsTakenAndFreedThoughAnswersAreLost(t *testing.T) {
	eachServer(t, func(t *testing.T, engine *servertest.Engine) {
		proxy, b := proxied(t, engine)
		var lock *kv.Lock
		take := func() (err error) { lock, err = b.locks.TryLock(t.Context(), "job"); return err }
		ok(t, take())
		ok(t, lock.Unlock())

		const inEveryWrite = "Holder"
		ok(t, dropping(t, proxy, inEveryWrite, true, take))
		ok(t, dropping(t, proxy, inEveryWrite, true, lock.Unlock))
		ok(t, take())
		ok(t, lock.Unlock())
		if lock.Token() != 3 {
			t.Errorf("the third holder has the token %d", lock.Token())
		}
	})
}

func TestCallsToAServerThatHangsEndWithTheirContext(t *testing.T) {
	eachServer(t, func(t *testing.T, engine *servertest.Engine) {
		proxy, b := proxied(t, engine)
		proxy.Hang()
		defer proxy.Resume()
		for name, call := range map[string]func(context.Context) error{
			"Get":      func(ctx context.Context) error { return errorOf(b.users.Get(ctx, 1)) },
			"Insert":   func(ctx context.Context) error { return b.users.Insert(ctx, &user{}) },
			"List":     func(ctx context.Context) error { return errorOf(b.users.Where(mapper.Eq("City", "Brno")).List(ctx)) },
			"Register": func(ctx context.Context) error { return errorOf(kv.Open[int](ctx, b.db, "late")) },
			"Add":      func(ctx context.Context) error { return errorOf(b.counters.Add(ctx, "n", 1)) },
			"Lock":     func(ctx context.Context) error { return errorOf(b.locks.Lock(ctx, "job")) },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: got %v, want the context's error", name, err)
			}
			cancel()
		}
		proxy.Resume()
		b.awaitRecovery(t)
		ok(t, b.users.Insert(t.Context(), &user{}))
		b.verify(t)
	})
}

func TestWritePastEtcdsLimitsIsTooLargeAndWritesNothing(t *testing.T) {
	ctx := t.Context()
	b := newBank(t, servertest.Shared(t, servertest.Etcd).URL())
	var many []*user
	for i := range 100 {
		many = append(many, &user{Email: fmt.Sprint(i)})
	}
	for _, users := range [][]*user{many, {{Email: "a"}, {Email: "b", HomeKeys: make([]int64, 2<<20)}}, {{Email: strings.Repeat("e", 5000)}}} {
		if err := b.users.Put(ctx, users...); !errors.Is(err, mapper.ErrTooLarge) || users[0].ID != 0 {
			t.Errorf("got %v and the key %d, want ErrTooLarge and none", err, users[0].ID)
		}
	}
	if n, err := b.users.Where().Count(ctx); n != 0 || err != nil {
		t.Errorf("got %d users and error %v, want none", n, err)
	}
}
