package servertest

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// pgBouncerConfig has fewer server connections than a store has clients, and hands
// them out in turn, so that a client seldom gets the same one twice.
const pgBouncerConfig = `[databases]
postgres = host=127.0.0.1 port=%s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 4
max_client_conn = 300
server_round_robin = 1
server_login_retry = 0
`

// NewPgBouncer starts PgBouncer in transaction mode, and closes it when the test
// ends. addr is that of a PostgreSQL [Server], or of a [Proxy] to one. Its URLs
// number their namespaces apart from the server's, and may name the same ones.
func NewPgBouncer(t testing.TB, addr string) *Server {
	t.Helper()
	return New(t, &Engine{
		program:      "pgbouncer",
		install:      "Debian's package pgbouncer",
		fallbackGlob: "/usr/sbin/pgbouncer",
		account:      Postgres.account,
		url:          Postgres.url,
		user:         Postgres.user,
		args:         func(*Server) []string { return []string{"pgbouncer.ini"} },
		readyMessage: "process up",
		stopSignal:   syscall.SIGTERM,
		crashSignal:  syscall.SIGKILL,

		beforeFirstStart: func(s *Server) error { return configurePgBouncer(s, addr) },
	})
}

func configurePgBouncer(s *Server, serverAddr string) error {
	users := fmt.Appendf(nil, "%q %q\n", s.User(), Password)
	if err := os.WriteFile(filepath.Join(s.dir, "users.txt"), users, 0o644); err != nil {
		return err
	}
	config := fmt.Appendf(nil, pgBouncerConfig, port(serverAddr), port(s.Addr))
	return os.WriteFile(filepath.Join(s.dir, "pgbouncer.ini"), config, 0o644)
}
