package servertest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// RunFaults checks how the driver registered for an engine's URLs handles a
// server that is down, restarts, hangs or loses a connection. It starts a
// server of its own.
func RunFaults(t *testing.T, engine *Engine) {
	server := New(t, engine)
	for _, c := range []struct {
		name string
		run  func(*faultCase)
	}{
		{"DownAtOpen", downAtOpen},
		{"PasswordStaysOutOfErrors", passwordStaysOutOfErrors},
		{"Hang", hang},
		{"LostRequest", func(f *faultCase) { dropEachRequest(f, false) }},
		{"LostAnswer", func(f *faultCase) { dropEachRequest(f, true) }},
		{"Stop", func(f *faultCase) { restart(f, server.Stop) }},
		{"Crash", func(f *faultCase) { restart(f, server.Kill) }},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(newFaultCase(t, server)) })
	}
}

// shortDeadline is the deadline of a call that cannot succeed.
const shortDeadline = 100 * time.Millisecond

func downAtOpen(f *faultCase) {
	addr, err := FreeAddr()
	require(f, err)
	err = f.wantOpenToFail("Open with the server down", strings.Replace(f.url, f.proxy.Addr, addr, 1))
	if !errors.Is(err, stores.ErrUnavailable) {
		f.Errorf("Open with the server down: got %v, want ErrUnavailable", err)
	}
}

func passwordStaysOutOfErrors(f *faultCase) {
	escaped := url.QueryEscape(Password)
	for what, bad := range map[string]string{
		"a wrong password":      strings.Replace(f.url, escaped, escaped+"x", 1),
		"an unescaped password": strings.Replace(f.url, escaped, Password, 1),
		"a malformed escape":    strings.Replace(f.url, escaped, escaped+"%zz", 1),
		"a malformed port":      strings.Replace(f.url, f.proxy.Addr, f.proxy.Addr+"x", 1),
		"an unknown parameter":  f.url + "&no_such_parameter=1",
		"an unknown durability": f.url + "&durability=maybe",
	} {
		if err := f.wantOpenToFail("Open with "+what, bad); errors.Is(err, stores.ErrUnavailable) {
			f.Errorf("Open with %s: %v is ErrUnavailable", what, err)
		}
	}
}

// hang checks that each call ends with its context while the server does not answer.
func hang(f *faultCase) {
	idle := Open(f, f.url, stores.Options{})
	f.proxy.Hang()
	defer f.proxy.Resume()
	calls := f.calls()
	calls["Open"] = f.openCall(f.url)
	outcomes := map[string]error{}
	for name, call := range calls {
		err := f.callWithDeadline(name, shortDeadline, call)
		outcomes[name] = err
		if !errors.Is(err, context.DeadlineExceeded) {
			f.Errorf("%s on a server that hangs: got %v, want the context's error", name, err)
		}
	}
	require(f, f.callWithDeadline("Close", shortDeadline, func(context.Context) error { return idle.Close() }))

	f.proxy.Resume()
	f.awaitRecovery()
	f.verifyOutcome("a commit to a server that hung", outcomes["Commit"], f.has(f.direct, "late"))
}

// dropEachRequest breaks the connection at each request of a commit in turn,
// from the one that carries the writes.
func dropEachRequest(f *faultCase, answered bool) {
	for _, checked := range []bool{true, false} {
		drops := 0
		everApplied := false
		for {
			dropped, applied := f.dropDuringCommit(Drop{Later: drops, Answered: answered}, checked)
			if !dropped {
				break
			}
			drops++
			everApplied = everApplied || applied
		}
		if drops == 0 || (answered && !everApplied) {
			f.Fatalf("%d connections were dropped, and none at the request that applies the commit", drops)
		}
	}
}

// dropDuringCommit breaks the connection during one commit, and checks what the driver reports.
// dropped is false if the commit ended before the request that d names.
//
// A driver must not send the commit again, and either form shows if it does. With a check, the
// second try ends in a conflict. Without one, it brings back a key that was deleted meanwhile.
func (f *faultCase) dropDuringCommit(d Drop, checked bool) (dropped, applied bool) {
	key := fmt.Sprintf("dropped-%d-%t", d.Later, checked)
	batch := put(key)
	if checked {
		batch.Checks = []stores.Check{{Kind: stores.Absent, Space: space, Key: []byte(key)}}
	}
	appliedAtDrop := make(chan bool, 1)
	d.Marker = batch.Writes[0].Value
	d.Then = func() {
		found := f.has(f.direct, key)
		if found && !checked {
			remove := stores.Write{Space: space, Key: []byte(key), Delete: true}
			if err := f.direct.Commit(f.Context(), &stores.Batch{Writes: []stores.Write{remove}}); err != nil {
				f.Error(err)
			}
		}
		appliedAtDrop <- found
	}
	cancel := f.proxy.Drop(d)
	err := f.callWithDeadline("Commit", waitLimit, func(ctx context.Context) error { return f.store.Commit(ctx, batch) })
	cancel()
	if len(appliedAtDrop) == 0 {
		require(f, err)
		return false, true
	}
	f.awaitRecovery()
	applied = <-appliedAtDrop
	present := f.has(f.direct, key)
	if applied && present && !checked {
		f.Errorf("the commit of %s was applied twice", key)
	}
	if applied && !errors.Is(err, stores.ErrUnknownOutcome) {
		f.Errorf("the answer to the commit of %s was lost: got %v, want ErrUnknownOutcome", key, err)
	}
	f.verifyOutcome("the commit of "+key, err, applied || present)
	return true, applied
}

// restart checks that calls fail while the server is down, and that the same store works once it is back.
func restart(f *faultCase, end func()) {
	f.store = f.direct
	require(f, f.store.Commit(f.Context(), put("lasting")))
	end()
	outcomes := map[string]error{}
	for name, call := range f.calls() {
		err := f.callWithDeadline(name, waitLimit, call)
		outcomes[name] = err
		mayBeUnknown := name == "Commit" || name == "DropSpace"
		if !errors.Is(err, stores.ErrUnavailable) && (!mayBeUnknown || !errors.Is(err, stores.ErrUnknownOutcome)) {
			f.Errorf("%s with the server down: got %v, want ErrUnavailable", name, err)
		}
	}
	require(f, f.proxy.server.Restart())
	f.awaitRecovery()
	if !f.has(f.store, "lasting") {
		f.Error("a committed write is gone after the restart")
	}
	f.verifyOutcome("a commit with the server down", outcomes["Commit"], f.has(f.store, "late"))
}
