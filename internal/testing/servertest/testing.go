package servertest

import (
	"errors"
	"io"
	"os"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

// New starts a server as [Start] does, and closes it when the test ends.
func New(t testing.TB, engine *Engine, args ...string) *Server {
	t.Helper()
	skipIfShort(t)
	s, err := Start(engine, args...)
	require(t, err)
	t.Cleanup(func() { require(t, s.Close()) })
	return s
}

// NewCluster starts a cluster as [StartCluster] does, and closes it when the
// test ends.
func NewCluster(t testing.TB, engine *Engine, primaries, replicas int) *Cluster {
	t.Helper()
	skipIfShort(t)
	c, err := StartCluster(engine, primaries, replicas)
	require(t, err)
	t.Cleanup(func() { require(t, c.Close()) })
	return c
}

// Open opens a store, and closes it when the test ends.
func Open(t testing.TB, url string, opts stores.Options) stores.Store {
	t.Helper()
	store, err := stores.Open(t.Context(), url, opts)
	require(t, err)
	t.Cleanup(func() { require(t, store.Close()) })
	return store
}

// skipIfShort comes before anything that starts a server for a test.
func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the tests that need a server")
	}
}

// require ends the test on an error. A program that is not installed only skips it, unless servers are required.
func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("KVMAP_REQUIRE_SERVERS") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// sharedKey tells shared servers apart. One that is no cluster has no primaries.
type sharedKey struct {
	engine    *Engine
	primaries int
	replicas  int
}

var (
	sharedMu sync.Mutex
	shared   map[sharedKey]io.Closer // nil outside Main
)

// Main runs a package's tests, and then closes the servers that they shared:
//
//	func TestMain(m *testing.M) { servertest.Main(m) }
func Main(m *testing.M) {
	shared = map[sharedKey]io.Closer{}
	m.Run()
	for _, s := range shared {
		_ = s.Close() // at worst a temporary folder stays
	}
}

// Shared returns the package's one server of an engine, which starts on first
// use. Each test takes its own namespace from [Server.URL], and must not stop
// or configure the server.
func Shared(t testing.TB, engine *Engine) *Server {
	t.Helper()
	return share(t, sharedKey{engine: engine}, func() (*Server, error) { return Start(engine) })
}

// SharedCluster is [Shared] for a cluster, with one for each size.
func SharedCluster(t testing.TB, engine *Engine, primaries, replicas int) *Cluster {
	t.Helper()
	key := sharedKey{engine: engine, primaries: primaries, replicas: replicas}
	return share(t, key, func() (*Cluster, error) { return StartCluster(engine, primaries, replicas) })
}

// share returns the server or cluster for a key, and starts it if this is the first call.
func share[T io.Closer](t testing.TB, key sharedKey, start func() (T, error)) T {
	t.Helper()
	skipIfShort(t)
	sharedMu.Lock()
	defer sharedMu.Unlock()
	if shared == nil {
		t.Fatal("a shared server needs a TestMain that calls servertest.Main")
	}
	if s, started := shared[key].(T); started {
		return s
	}
	s, err := start()
	require(t, err)
	shared[key] = s
	return s
}
