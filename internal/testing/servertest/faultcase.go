package servertest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// faultCase is one case of [RunFaults].
type faultCase struct {
	*testing.T
	proxy *Proxy
	url   string
	// store goes through the proxy. direct is the same namespace without it, to see what the server has.
	store  stores.Store
	direct stores.Store
}

const space = "things"

func newFaultCase(t *testing.T, server *Server) *faultCase {
	f := &faultCase{T: t, proxy: NewProxy(t, server)}
	f.url = f.proxy.URL()
	f.store = Open(t, f.url, stores.Options{})
	f.direct = Open(t, strings.Replace(f.url, f.proxy.Addr, server.Addr, 1), stores.Options{})
	f.awaitRecovery()
	return f
}

func put(key string) *stores.Batch {
	return &stores.Batch{Writes: []stores.Write{{Space: space, Key: []byte(key), Value: []byte("value of " + key)}}}
}

func get(ctx context.Context, store stores.Store, key string) (found bool, err error) {
	err = store.Get(ctx, []stores.Key{{Space: space, Bytes: []byte(key)}}, func(int, stores.Entry) error {
		found = true
		return nil
	})
	return found, err
}

func (f *faultCase) has(store stores.Store, key string) bool {
	found, err := get(f.Context(), store, key)
	if err != nil {
		f.Errorf("Get of %s: %v", key, err)
	}
	return found
}

// calls returns one call of each kind. The commit writes the key "late".
func (f *faultCase) calls() map[string]func(context.Context) error {
	return map[string]func(context.Context) error{
		"Commit":    func(ctx context.Context) error { return f.store.Commit(ctx, put("late")) },
		"DropSpace": func(ctx context.Context) error { return f.store.DropSpace(ctx, "others") },
		"Get":       func(ctx context.Context) error { return errorOf(get(ctx, f.store, "a")) },
		"Count":     func(ctx context.Context) error { return errorOf(f.store.Count(ctx, stores.Range{Space: space})) },
		"Spaces":    func(ctx context.Context) error { return errorOf(f.store.Spaces(ctx)) },
		"Scan": func(ctx context.Context) error {
			visit := func(int, stores.Entry) (bool, error) { return true, nil }
			return errorOf(f.store.Scan(ctx, []stores.Range{{Space: space}}, visit))
		},
	}
}

func errorOf[T any](_ T, err error) error { return err }

// openCall returns a call that opens a store.
func (f *faultCase) openCall(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		store, err := stores.Open(ctx, url, stores.Options{})
		if err != nil {
			return err
		}
		f.Cleanup(func() { _ = store.Close() })
		return nil
	}
}

func (f *faultCase) wantOpenToFail(what, url string) error {
	err := f.callWithDeadline(what, waitLimit, f.openCall(url))
	if err == nil {
		f.Errorf("%s succeeded", what)
	}
	return err
}

// callWithDeadline makes a call and returns its error. The call must return well
// before waitLimit, and keep the password out of its error.
func (f *faultCase) callWithDeadline(what string, deadline time.Duration, call func(context.Context) error) error {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), deadline)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- call(ctx) }()
	select {
	case err := <-done:
		passwordStart, _, _ := strings.Cut(Password, "/") // the part that escaping does not change
		if strings.Contains(fmt.Sprintf("%+v", err), passwordStart) {
			f.Errorf("%s: the error shows the password: %v", what, err)
		}
		if errors.Is(err, stores.ErrUnavailable) && errors.Is(err, stores.ErrUnknownOutcome) {
			f.Errorf("%s: %v is both ErrUnavailable and ErrUnknownOutcome", what, err)
		}
		return err
	case <-time.After(waitLimit / 3):
		f.Fatalf("%s did not return", what)
		return nil
	}
}

// awaitRecovery waits until the store writes and reads again. Each connection
// that a driver holds may fail once.
func (f *faultCase) awaitRecovery() {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), waitLimit)
	defer cancel()
	for inARow := 0; inARow < 8; inARow++ {
		err := errors.Join(f.store.Commit(ctx, put("alive")), errorOf(get(ctx, f.store, "alive")))
		if err != nil && ctx.Err() != nil {
			f.Fatalf("the store does not work again: %v", err)
		}
		if err != nil {
			inARow = 0
			time.Sleep(pollInterval)
		}
	}
}

// verifyOutcome demands that a commit was applied if and only if it reported success, unless its outcome is unknown.
func (f *faultCase) verifyOutcome(what string, err error, applied bool) {
	f.Helper()
	if !errors.Is(err, stores.ErrUnknownOutcome) && applied != (err == nil) {
		f.Errorf("%s: applied is %t, but the error is %v", what, applied, err)
	}
}
