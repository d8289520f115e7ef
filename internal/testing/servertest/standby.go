package servertest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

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
	engine.ready = "database system is ready to accept read"
	return &engine
}

// follow makes the server a standby of primary from its next start.
func (s *Server) follow(primary *Server) error {
	s.extra = append(s.extra, "-c", "primary_conninfo="+primary.BaseURL())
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
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, out)
	}
	return nil
}
