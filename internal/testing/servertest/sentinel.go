package servertest

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const (
	// MasterSet is the name by which a [Sentinel] knows its primary.
	MasterSet = "shop"
	// SentinelPassword is what a [Sentinel] itself demands. It needs escaping in a URL.
	SentinelPassword = "s3cret&sentinel/pw"
)

// Sentinel is a Redis Sentinel that watches a primary and one replica. It is its
// own quorum.
type Sentinel struct {
	*Node
	// Primary and Replica are named for the roles that they start in.
	Primary, Replica *Node
}

// NewSentinel starts the three servers, returns once a failover is possible, and
// closes them when the test ends.
func NewSentinel(t testing.TB) *Sentinel {
	t.Helper()
	replication := []string{"--masterauth", Password, "--appendfsync", "no", "--repl-diskless-sync-delay", "0"}
	primary := newNode(t, New(t, Redis, replication...), Password)
	replica := newNode(t, New(t, Redis, replication...), Password)
	require(t, replica.Follow(primary))
	sentinel := newNode(t, New(t, sentinelEngine(primary.Addr)), SentinelPassword)
	require(t, sentinel.Await(1, "master-link-status:ok", "SENTINEL", "REPLICAS", MasterSet))
	return &Sentinel{Node: sentinel, Primary: primary, Replica: replica}
}

// NewTLSSentinel starts a Sentinel that takes only TLS, and watches a primary with
// no replica over TLS. It returns what [Server.ServeTLS] does, with the Sentinel's URL.
func NewTLSSentinel(t testing.TB) (storeURL, certFile, keyFile string) {
	t.Helper()
	primary := New(t, Redis)
	primaryURL, certFile, keyFile := primary.ServeTLS(t)
	parsed, err := url.Parse(primaryURL)
	require(t, err)
	engine := sentinelEngine(parsed.Host)
	engine.args = func(s *Server) []string {
		plain := []string{sentinelConfig, "--port", "0", "--tls-replication", "yes"}
		return append(plain, Redis.tlsArgs(s, s.Addr, certFile, keyFile)...)
	}
	return sentinelURL(New(t, engine)), certFile, keyFile
}

const sentinelConfig = "sentinel.conf"

// sentinelEngine returns the engine of a Sentinel that watches the primary at an address.
func sentinelEngine(primaryAddr string) *Engine {
	engine := &Engine{
		program:      "redis-sentinel",
		install:      "Debian's package redis-sentinel, or conda-forge's redis-server",
		url:          Redis.url,
		user:         Redis.user,
		args:         func(*Server) []string { return []string{sentinelConfig} },
		readyMessage: "+monitor master",
		stopSignal:   syscall.SIGTERM,
		crashSignal:  syscall.SIGKILL,
	}
	engine.beforeFirstStart = func(s *Server) error {
		lines := []string{
			"bind 127.0.0.1",
			"port " + port(s.Addr),
			"requirepass " + SentinelPassword,
			"sentinel monitor " + MasterSet + " 127.0.0.1 " + port(primaryAddr) + " 1",
			"sentinel auth-pass " + MasterSet + " " + Password,
		}
		return os.WriteFile(filepath.Join(s.dir, sentinelConfig), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
	}
	return engine
}

// newNode connects to a server until the test ends.
func newNode(t testing.TB, server *Server, password string) *Node {
	t.Helper()
	node, err := connectNode(server, password)
	require(t, err)
	t.Cleanup(node.Client.Close)
	return node
}

// URL returns the URL of a new, empty store that is found through the Sentinel. It
// has durability=relaxed.
func (s *Sentinel) URL() string { return sentinelURL(s.Server) }

func sentinelURL(s *Server) string {
	return s.URL() + "&durability=relaxed&master_set=" + MasterSet + "&sentinel_password=" + url.QueryEscape(SentinelPassword)
}

// Failover has the Sentinel promote the replica, and waits until it names that as the
// primary. The old primary, if it runs, learns of this some seconds later.
func (s *Sentinel) Failover() error {
	if err := s.Await(1, "OK", "SENTINEL", "FAILOVER", MasterSet); err != nil {
		return err
	}
	return s.Await(1, " port:"+port(s.Replica.Addr)+" ", "SENTINEL", "MASTER", MasterSet)
}
