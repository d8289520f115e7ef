package aerospike_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
)

func TestLostCommitIsUnknownAndNotSentAgain(t *testing.T) {
	s := connect(t)
	s.empty(t)
	proxy, store := s.through(t)
	for applied, answered := range []bool{false, true} {
		proxy.drop("only once", answered)
		wantError(t, commit(t, store, user(number(1), "only once")), stores.ErrUnknownOutcome, "may or may not")
		var writes int
		if r, _ := s.GetHeader(nil, s.key(t, 1)); r != nil {
			writes = int(r.Generation)
		}
		if writes != applied {
			t.Errorf("the record was written %d times, want %d", writes, applied)
		}
	}
}

func TestReadsSurviveALostConnection(t *testing.T) {
	s := connect(t)
	keys := fill(t, s.empty(t), 50, "v")
	proxy, store := s.through(t)
	for _, n := range []int{1, len(keys)} {
		proxy.drop(prefix+"/users", true)
		if found, err := countFound(t.Context(), store, keys[:n]); err != nil || found != n {
			t.Errorf("found %d keys with error %v, want %d", found, err, n)
		}
	}
	proxy.drop(prefix+"/users", true)
	wantEachOnce(t, store, 0, len(keys))
}

func countFound(ctx context.Context, store stores.Store, keys []stores.Key) (found int, err error) {
	err = store.Get(ctx, keys, func(int, stores.Entry) error { found++; return nil })
	return found, err
}

func TestContextsEndCallsToAHungServer(t *testing.T) {
	s := connect(t)
	keys := fill(t, s.empty(t), 2, "v")
	proxy, store := s.through(t)
	proxy.flow.Lock()
	defer proxy.flow.Unlock()
	all := stores.Range{Space: "users"}
	for name, call := range map[string]func(context.Context) error{
		"Get":       func(ctx context.Context) error { return errorOf(countFound(ctx, store, keys[:1])) },
		"bulk Get":  func(ctx context.Context) error { return errorOf(countFound(ctx, store, keys)) },
		"Scan":      func(ctx context.Context) error { return errorOf(store.Scan(ctx, []stores.Range{all}, nil)) },
		"Count":     func(ctx context.Context) error { return errorOf(store.Count(ctx, all)) },
		"Spaces":    func(ctx context.Context) error { return errorOf(store.Spaces(ctx)) },
		"DropSpace": func(ctx context.Context) error { return store.DropSpace(ctx, "unused") },
		"Commit": func(ctx context.Context) error {
			return store.Commit(ctx, &stores.Batch{Writes: []stores.Write{{Space: "unused", Key: number(1), Delete: true}}})
		},
		"Open": func(ctx context.Context) error {
			return errorOf(stores.Open(ctx, strings.Replace(s.url(), s.addr, proxy.addr, 1), stores.Options{}))
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, stores.ErrUnknownOutcome) != (name == "Commit") {
			t.Errorf("%s: got %v", name, err)
		}
		cancel()
	}
	must(t, store.Close())
}

func errorOf[T any](_ T, err error) error { return err }
