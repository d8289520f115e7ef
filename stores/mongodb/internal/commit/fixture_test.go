package commit_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/mongodb"
)

func TestMain(m *testing.M) { servertest.Main(m) }

const (
	space   = "things"
	markers = stores.ReadMostlySpace
	// patience is well below the minute after which the server ends a transaction.
	patience = 30 * time.Second
	// headStart is how long a commit that ought to wait is given to show that it does not.
	headStart = 200 * time.Millisecond
)

// handle is a store with a client of its own, whose commands a test can hold back.
type handle struct {
	stores.Store
	t   *testing.T
	ctx context.Context

	mu   sync.Mutex
	gate *gate
	sent map[string]int
}

// gate holds back the next command of one name, and with freeze every command after it.
type gate struct {
	command string
	freeze  bool
	closed  bool
	reached chan struct{}
	opened  chan struct{}
	open    func()
}

// fixture is an empty namespace with two handles.
type fixture struct {
	*testing.T
	server    *servertest.Mongo
	namespace string
	a, b      *handle
}

// onEach runs a test on a replica set and on two shards.
func onEach(t *testing.T, test func(f *fixture)) {
	for _, shards := range []int{0, 2} {
		t.Run(fmt.Sprint(shards, "Shards"), func(t *testing.T) { test(newFixture(t, shards)) })
	}
}

func newFixture(t *testing.T, shards int) *fixture {
	f := &fixture{T: t, server: servertest.SharedMongo(t, shards), namespace: fmt.Sprint("commit", time.Now().UnixNano())}
	f.a = f.open()
	f.b = f.open()
	return f
}

// run is a subtest on the same handles.
func (f *fixture) run(name string, test func(f *fixture)) {
	f.Run(name, func(t *testing.T) {
		sub := *f
		sub.T = t
		f.a.t, f.b.t = t, t
		defer func() { f.a.t, f.b.t = f.T, f.T }()
		test(&sub)
	})
}

func (f *fixture) open() *handle {
	h := &handle{t: f.T, ctx: f.Context(), sent: map[string]int{}}
	client, err := mongo.Connect(options.Client().ApplyURI(f.server.BaseURL()).SetMonitor(&event.CommandMonitor{Started: h.started}))
	h.must(err)
	f.Cleanup(func() { _ = client.Disconnect(context.Background()) })
	h.Store, err = mongodb.New(h.ctx, client, mongodb.Config{Database: servertest.MongoDatabase, Namespace: f.namespace})
	h.must(err)
	f.Cleanup(func() { _ = h.Close() })
	return h
}

func (h *handle) started(_ context.Context, e *event.CommandStartedEvent) {
	h.mu.Lock()
	h.sent[e.CommandName]++
	g := h.gate
	first := g != nil && !g.closed && g.command == e.CommandName
	if first {
		g.closed = true
		close(g.reached)
	}
	held := first || g != nil && g.closed && g.freeze
	h.mu.Unlock()
	if held {
		<-g.opened
	}
}

func (h *handle) count(command string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sent[command]
}

func (h *handle) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *handle) commit(b *stores.Batch) error {
	ctx, cancel := context.WithTimeout(h.ctx, patience)
	defer cancel()
	return h.Commit(ctx, b)
}

func (h *handle) start(b *stores.Batch) <-chan error {
	result := make(chan error, 1)
	go func() { result <- h.commit(b) }()
	return result
}

// holdAt starts a commit and stops it before a command. finish lets it go on, and returns its result.
func (h *handle) holdAt(command string, freeze bool, b *stores.Batch) (finish func() error) {
	h.t.Helper()
	g := &gate{command: command, freeze: freeze, reached: make(chan struct{}), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	h.t.Cleanup(g.open)
	h.mu.Lock()
	h.gate = g
	h.mu.Unlock()
	result := h.start(b)
	select {
	case <-g.reached:
	case err := <-result:
		h.t.Fatalf("the commit ended before %s: %v", command, err)
	}
	return func() error {
		g.open()
		return <-result
	}
}

// scanned returns the check of the keys that begin with prefix.
func (h *handle) scanned(prefix string) stores.Check {
	h.t.Helper()
	r := stores.Range{Space: space, Start: []byte(prefix), End: []byte(prefix + "~"), Stamp: true}
	result, err := h.Scan(h.ctx, []stores.Range{r}, func(int, stores.Entry) (bool, error) { return true, nil })
	h.must(err)
	return r.Covered(result[0])
}

func (h *handle) wantFailed(index int, err error) {
	h.t.Helper()
	if failed, ok := errors.AsType[*stores.CheckError](err); !ok || failed.Index != index {
		h.t.Fatalf("got %v, want check %d to fail", err, index)
	}
}

func batch(w stores.Write, checks ...stores.Check) *stores.Batch {
	return &stores.Batch{Checks: checks, Writes: []stores.Write{w}}
}

func put(space, key string) stores.Write {
	return stores.Write{Space: space, Key: []byte(key), Value: []byte("value")}
}

func remove(space, key string) stores.Write {
	return stores.Write{Space: space, Key: []byte(key), Delete: true}
}

func absent(space, key string) stores.Check {
	return stores.Check{Kind: stores.Absent, Space: space, Key: []byte(key)}
}

func present(space, key string) stores.Check {
	return stores.Check{Kind: stores.Present, Space: space, Key: []byte(key)}
}
