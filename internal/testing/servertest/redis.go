package servertest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/redis/rueidis"
)

// Redis and Valkey take the same arguments and speak the same protocol.
var (
	Redis  = redisLike("redis-server", "Debian's or conda-forge's package redis-server")
	Valkey = redisLike("valkey-server", "conda-forge's package valkey-server")
)

func redisLike(program, install string) *Engine {
	return &Engine{
		program: program,
		install: install,
		url:     url.URL{Scheme: "redis"},
		user:    "default",
		args: func(s *Server) []string {
			return []string{
				"--bind", "127.0.0.1", "--port", port(s.Addr), "--requirepass", Password,
				"--save", "", "--appendonly", "yes", "--appendfsync", "always",
			}
		},
		tlsArgs: func(_ *Server, addr, cert, key string) []string {
			return []string{"--tls-port", port(addr), "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert}
		},
		readyMessage: "Ready to accept connections",
		stopSignal:   syscall.SIGTERM,
		crashSignal:  syscall.SIGKILL,
	}
}

// Node is a server of a [Cluster] or a [Sentinel].
type Node struct {
	*Server
	// ID is its name in a cluster.
	ID string
	// Client talks to this node alone, and follows no redirection.
	Client rueidis.Client
}

func connectNode(server *Server, password string) (*Node, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress:       []string{server.Addr},
		Password:          password,
		ForceSingleClient: true,
		DisableCache:      true,
		DisableRetry:      true,
	})
	if err != nil {
		return nil, err
	}
	return &Node{Server: server, Client: client}, nil
}

// Do runs a command on the node, and returns its reply as fmt prints it.
func (n *Node) Do(command ...string) (string, error) {
	reply, err := n.Client.Do(context.Background(), n.Client.B().Arbitrary(command...).Build()).ToAny()
	return fmt.Sprint(reply), err
}

// Await repeats a command until text occurs in its reply exactly the given number of times.
func (n *Node) Await(times int, text string, command ...string) error {
	deadline := time.Now().Add(waitLimit)
	for {
		reply, err := n.Do(command...)
		if err == nil && strings.Count(reply, text) == times {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("%s on %s: got %s, want %q %d times", command, n.Addr, reply, text, times), err)
		}
		time.Sleep(pollInterval)
	}
}

// Follow makes the node a replica, and waits until it has the primary's data.
func (n *Node) Follow(primary *Node) error {
	host, port, err := net.SplitHostPort(primary.Addr)
	if err != nil {
		return err
	}
	if _, err := n.Do("REPLICAOF", host, port); err != nil {
		return err
	}
	return n.Await(1, "master_link_status:up", "INFO", "replication")
}
