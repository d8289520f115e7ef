package servertest

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

// Postgres is PostgreSQL, with password authentication.
var Postgres = &Engine{
	program:      "postgres",
	install:      "Debian's or conda-forge's package postgresql",
	fallbackGlob: "/usr/lib/postgresql/*/bin/postgres",
	account:      "nobody",
	url:          url.URL{Scheme: "postgres", Path: "/postgres", RawQuery: "sslmode=disable"},
	user:         "postgres",
	args: func(s *Server) []string {
		return []string{"-D", "data", "-h", "127.0.0.1", "-p", port(s.Addr), "-k", "", "-c", "max_connections=300"}
	},
	tlsArgs: func(_ *Server, addr, cert, key string) []string {
		return []string{
			"-p", port(addr), "-c", "ssl=on",
			"-c", "ssl_cert_file=" + cert, "-c", "ssl_key_file=" + key, "-c", "ssl_ca_file=" + cert,
		}
	},
	readyMessage: "database system is ready to accept connections",
	stopSignal:   syscall.SIGINT,
	// SIGKILL would orphan the backends. SIGQUIT ends them too, with no checkpoint.
	crashSignal:      syscall.SIGQUIT,
	beforeFirstStart: initPostgres,
}

func initPostgres(s *Server) error {
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644); err != nil {
		return err
	}
	return s.runPostgresTool("initdb",
		"-D", "data", "-U", s.engine.user, "--auth", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync")
}

// NewStandby starts a PostgreSQL server that streams from primary, and closes it
// when the test ends.
func NewStandby(t testing.TB, primary *Server) *Server {
	t.Helper()
	engine := standbyEngine()
	engine.beforeFirstStart = func(s *Server) error {
		err := s.runPostgresTool("pg_basebackup", "-D", "data", "-d", primary.BaseURL(), "--checkpoint=fast", "--no-sync")
		if err != nil {
			return err
		}
		return s.follow(primary)
	}
	return New(t, engine)
}

// Switchover stops primary, promotes standby, and starts primary again as its standby.
func Switchover(t testing.TB, primary, standby *Server) {
	t.Helper()
	primary.Stop()
	require(t, standby.runPostgresTool("pg_ctl", "promote", "-D", "data", "--wait"))
	standby.engine = Postgres
	primary.engine = standbyEngine()
	require(t, primary.follow(standby))
	require(t, primary.Restart())
}

func standbyEngine() *Engine {
	engine := *Postgres
	engine.readyMessage = "database system is ready to accept read"
	return &engine
}

// follow makes the server a standby of primary from its next start.
func (s *Server) follow(primary *Server) error {
	s.extraArgs = append(s.extraArgs, "-c", "primary_conninfo="+primary.BaseURL())
	return os.WriteFile(filepath.Join(s.dir, "data", "standby.signal"), nil, 0o644)
}

// runPostgresTool runs one of the programs that are installed beside the server's.
func (s *Server) runPostgresTool(name string, args ...string) error {
	program, err := filepath.EvalSymlinks(s.program)
	if err != nil {
		return err
	}
	cmd, err := s.command(filepath.Join(filepath.Dir(program), name), args...)
	if err != nil {
		return err
	}
	// Linux sends Pdeathsig when the thread that started the child ends, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, out)
	}
	return nil
}
