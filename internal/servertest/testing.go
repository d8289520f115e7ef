package servertest

import (
	"errors"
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

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("KVMAP_REQUIRE_SERVERS") != "1" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

var (
	sharedMu sync.Mutex
	shared   map[*Engine]*Server // nil outside Main
)

// Main runs a package's tests, and then closes the servers that they shared:
//
//	func TestMain(m *testing.M) { servertest.Main(m) }
func Main(m *testing.M) {
	shared = map[*Engine]*Server{}
	m.Run()
	for _, s := range shared {
		_ = s.Close() // at worst a temporary folder stays
	}
}

// Shared returns the package's one server of an engine, which starts on first
// use. Tests keep apart by [Server.URL], and must not stop or configure it.
func Shared(t testing.TB, engine *Engine) *Server {
	t.Helper()
	sharedMu.Lock()
	defer sharedMu.Unlock()
	if shared == nil {
		t.Fatal("servertest.Shared needs a TestMain that calls servertest.Main")
	}
	if shared[engine] == nil {
		s, err := Start(engine)
		require(t, err)
		shared[engine] = s
	}
	return shared[engine]
}
