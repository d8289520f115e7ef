package servertest

import (
	"errors"
	"io"
	"os"
	"sync"
	"testing"
)

// New starts a server as [Start] does, and closes it when the test ends.
func New(t testing.TB, engine *Engine, args ...string) *Server {
	t.Helper()
	s, err := Start(engine, args...)
	require(t, err)
	t.Cleanup(func() { require(t, s.Close()) })
	return s
}

// NewCluster starts a cluster as [StartCluster] does, and closes it when the
// test ends.
func NewCluster(t testing.TB, engine *Engine, primaries, replicas int) *Cluster {
	t.Helper()
	c, err := StartCluster(engine, primaries, replicas)
	require(t, err)
	t.Cleanup(func() { require(t, c.Close()) })
	return c
}

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("KVMAP_REQUIRE_SERVERS") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// shape tells shared servers apart. One that is no cluster has no primaries.
type shape struct {
	engine              *Engine
	primaries, replicas int
}

var (
	sharedMu sync.Mutex
	shared   map[shape]io.Closer // nil outside Main
)

// Main runs a package's tests, and then closes the servers that they shared:
//
//	func TestMain(m *testing.M) { servertest.Main(m) }
func Main(m *testing.M) {
	shared = map[shape]io.Closer{}
	m.Run()
	for _, s := range shared {
		_ = s.Close() // at worst a temporary folder stays
	}
}

// Shared returns the package's one server of an engine, which starts on first
// use. Tests keep apart by [Server.URL], and must not stop or configure it.
func Shared(t testing.TB, engine *Engine) *Server {
	t.Helper()
	return share(t, shape{engine: engine}, func() (*Server, error) { return Start(engine) })
}

// SharedCluster is [Shared] for a cluster, with one for each size.
func SharedCluster(t testing.TB, engine *Engine, primaries, replicas int) *Cluster {
	t.Helper()
	return share(t, shape{engine, primaries, replicas}, func() (*Cluster, error) { return StartCluster(engine, primaries, replicas) })
}

func share[T io.Closer](t testing.TB, key shape, start func() (T, error)) T {
	t.Helper()
	sharedMu.Lock()
	defer sharedMu.Unlock()
	if shared == nil {
		t.Fatal("a shared server needs a TestMain that calls servertest.Main")
	}
	s, started := shared[key].(T)
	if !started {
		var err error
		s, err = start()
		require(t, err)
		shared[key] = s
	}
	return s
}
