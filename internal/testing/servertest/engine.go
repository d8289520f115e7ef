package servertest

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// ErrNotInstalled says that an engine's program was not found.
var ErrNotInstalled = errors.New("not installed")

// Engine is a kind of server.
type Engine struct {
	program string
	install string // what to install
	offPath string // a pattern for where packages put the program, if not on the PATH
	account string // who runs it in root's stead

	url   url.URL
	user  string
	http2 bool

	args        func(*Server) []string
	tlsArgs     func(s *Server, addr, cert, key string) []string
	ready       string // what it logs once it takes requests
	stop, crash syscall.Signal

	beforeFirstStart, afterFirstStart func(*Server) error
}

// The engines.
var (
	Postgres = &Engine{
		program: "postgres", install: "Debian's or conda-forge's package postgresql",
		offPath: "/usr/lib/postgresql/*/bin/postgres", account: "nobody",
		url:  url.URL{Scheme: "postgres", Path: "/postgres", RawQuery: "sslmode=disable"},
		user: "postgres",
		args: func(s *Server) []string {
			return []string{"-D", "data", "-h", "127.0.0.1", "-p", port(s.Addr), "-k", "", "-c", "max_connections=300"}
		},
		tlsArgs: func(_ *Server, addr, cert, key string) []string {
			return []string{"-p", port(addr), "-c", "ssl=on", "-c", "ssl_cert_file=" + cert, "-c", "ssl_key_file=" + key, "-c", "ssl_ca_file=" + cert}
		},
		ready: "database system is ready to accept connections",
		// SIGKILL would orphan the backends. SIGQUIT ends them too, with no checkpoint.
		stop: syscall.SIGINT, crash: syscall.SIGQUIT,
		beforeFirstStart: initPostgres,
	}
	Redis  = redisLike("redis-server", "Debian's or conda-forge's package redis-server")
	Valkey = redisLike("valkey-server", "conda-forge's package valkey-server")
	Etcd   = &Engine{
		program: "etcd", install: "Debian's package etcd-server, or conda-forge's etcd",
		url: url.URL{Scheme: "etcd"}, user: "root", http2: true,
		args: func(s *Server) []string {
			client := "http://" + s.Addr
			peer := "http://" + s.peerAddr
			return []string{
				"--data-dir", "data", "--listen-client-urls", client, "--advertise-client-urls", client,
				"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
				"--heartbeat-interval", "20", "--election-timeout", "200", "--bcrypt-cost", "4",
			}
		},
		tlsArgs: func(s *Server, addr, cert, key string) []string {
			return []string{
				"--listen-client-urls", "http://" + s.Addr + ",https://" + addr,
				"--cert-file", cert, "--key-file", key, "--trusted-ca-file", cert, "--client-cert-auth",
			}
		},
		ready: "ready to serve client requests",
		stop:  syscall.SIGTERM, crash: syscall.SIGKILL,
		afterFirstStart: enableEtcdAuth,
	}
)

func redisLike(program, install string) *Engine {
	return &Engine{
		program: program, install: install, url: url.URL{Scheme: "redis"}, user: "default",
		args: func(s *Server) []string {
			return []string{
				"--bind", "127.0.0.1", "--port", port(s.Addr), "--requirepass", Password,
				"--save", "", "--appendonly", "yes", "--appendfsync", "always",
			}
		},
		tlsArgs: func(_ *Server, addr, cert, key string) []string {
			return []string{"--tls-port", port(addr), "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert}
		},
		ready: "Ready to accept connections",
		stop:  syscall.SIGTERM, crash: syscall.SIGKILL,
	}
}

// String returns the name of the engine's program.
func (e *Engine) String() string { return e.program }

func (e *Engine) find() (string, error) {
	elsewhere, _ := filepath.Glob(e.offPath) // the pattern is well formed
	slices.Reverse(elsewhere)                // newest first
	for _, name := range append([]string{e.program}, elsewhere...) {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is %w: install %s", e.program, ErrNotInstalled, e.install)
}

func initPostgres(s *Server) error {
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644); err != nil {
		return err
	}
	return s.runPostgresTool("initdb",
		"-D", "data", "-U", s.engine.user, "--auth", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync")
}

// enableEtcdAuth goes through etcd's JSON gateway, since no flag does this.
func enableEtcdAuth(s *Server) error {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	for _, call := range [][2]string{
		{"user/add", `{"name":"root","password":"` + Password + `"}`},
		{"role/add", `{"name":"root"}`},
		{"user/grant", `{"user":"root","role":"root"}`},
		{"enable", `{}`},
	} {
		reply, err := client.Post("http://"+s.Addr+"/v3/auth/"+call[0], "application/json", strings.NewReader(call[1]))
		if err != nil {
			return err
		}
		body, _ := io.ReadAll(reply.Body) // only for the message
		_ = reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return fmt.Errorf("etcd: auth/%s: %s: %s", call[0], reply.Status, body)
		}
	}
	return nil
}
