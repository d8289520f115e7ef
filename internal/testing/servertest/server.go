// Package servertest starts real PostgreSQL, Redis, Valkey, etcd and MongoDB servers
// for tests and benchmarks, and holds the fault suite that their drivers pass.
//
// A server listens on 127.0.0.1, keeps its data in a temporary folder, syncs
// every commit and demands [Password]. A test takes one of its own from [New],
// or shares one through [Shared]. A program calls [Start]. [NewCluster],
// [SharedCluster] and [StartCluster] do the same for a Redis or Valkey Cluster.
// [NewSentinel] starts a Redis Sentinel with the servers that it watches. [NewMongo],
// [SharedMongo] and [StartMongo] start a MongoDB replica set or sharded cluster,
// which demands a login only if asked to.
//
// A test skips if the server's program is not installed, or fails if
// KVMAP_REQUIRE_SERVERS is 1. Under go test -short it always skips.
package servertest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"strconv"
	"sync/atomic"
)

// Password is every server's password. It needs escaping in a URL.
const Password = "s3cret/kvmap@pw"

// Server is a server with its ports and data. Stop, Kill, Restart and Close are
// for one goroutine at a time.
type Server struct {
	// Addr is the host and port for clients.
	Addr string

	engine    *Engine
	program   string // the path of the engine's program
	extraArgs []string
	dir       string   // has the data and the log
	peerAddr  string   // where the other members of a cluster connect
	running   *process // nil while the server is down

	// namespaces counts those that URLs have named.
	namespaces atomic.Int64
}

// Start starts a server with extra arguments, which override the usual ones,
// and returns once it takes requests. The caller must Close it. The error
// matches [ErrNotInstalled] if that is the cause.
func Start(engine *Engine, args ...string) (*Server, error) {
	program, err := engine.find()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kvmap-"+engine.program+"-")
	if err != nil {
		return nil, err
	}
	s := &Server{engine: engine, program: program, extraArgs: args, dir: dir}
	if err := s.create(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// create picks the ports, and sets the server up around its first start.
func (s *Server) create() error {
	var err error
	if s.Addr, err = FreeAddr(); err != nil {
		return err
	}
	if s.peerAddr, err = FreeAddr(); err != nil {
		return err
	}
	if s.engine.beforeFirstStart != nil {
		if err := s.engine.beforeFirstStart(s); err != nil {
			return err
		}
	}
	if err := s.Restart(); err != nil {
		return err
	}
	if s.engine.afterFirstStart == nil {
		return nil
	}
	return s.engine.afterFirstStart(s)
}

// FreeAddr returns a loopback address where nothing listens. Its port is below
// those that systems give to outgoing connections, so that none of them takes
// it while a server is down.
func FreeAddr() (addr string, err error) {
	for range 100 {
		var l net.Listener
		l, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(12_000+rand.IntN(20_000)))
		if err == nil {
			return l.Addr().String(), l.Close()
		}
	}
	return "", fmt.Errorf("no free port: %w", err)
}

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// User returns the name that goes with [Password].
func (s *Server) User() string { return s.engine.user }

// BaseURL returns the server's URL without a namespace, which its own client
// libraries take too.
func (s *Server) BaseURL() string { return s.url(s.Addr).String() }

// URL returns the URL of a new, empty store: each call names another namespace.
// It ends in a query, so more parameters can follow an &.
func (s *Server) URL() string { return s.newNamespace(s.Addr) }

func (s *Server) url(addr string) *url.URL {
	u := s.engine.url
	u.Host = addr
	if !s.engine.noLogin {
		u.User = url.UserPassword(s.engine.user, Password)
	}
	return &u
}

// newNamespace returns the URL of an unused namespace. addr is the server's, or that of a way to it.
func (s *Server) newNamespace(addr string) string { return s.withNewNamespace(s.url(addr)) }

func (s *Server) withNewNamespace(u *url.URL) string {
	query := u.Query()
	query.Set("namespace", fmt.Sprint("test", s.namespaces.Add(1)))
	u.RawQuery = query.Encode()
	return u.String()
}

// Stop shuts the server down in good order, and waits for it.
func (s *Server) Stop() { s.end(s.engine.stopSignal) }

// Kill ends the server as a crash would, and waits for it.
func (s *Server) Kill() { s.end(s.engine.crashSignal) }

func (s *Server) end(signal os.Signal) {
	if s.running != nil {
		s.running.end(signal)
		s.running = nil
	}
}

// Restart stops the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() error {
	s.Stop()
	cmd, err := s.command(s.program, append(s.engine.args(s), s.extraArgs...)...)
	if err != nil {
		return err
	}
	s.running, err = launch(cmd, s.engine)
	return err
}

// Close kills the server and removes its data.
func (s *Server) Close() error {
	s.Kill()
	return os.RemoveAll(s.dir)
}
