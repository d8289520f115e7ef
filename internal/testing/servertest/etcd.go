package servertest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Etcd is one etcd member with authentication on, and short timeouts so that it starts quickly.
var Etcd = &Engine{
	program: "etcd",
	install: "Debian's package etcd-server, or conda-forge's etcd",
	url:     url.URL{Scheme: "etcd"},
	user:    "root",
	http2:   true,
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
	readyMessage:    "ready to serve client requests",
	stopSignal:      syscall.SIGTERM,
	crashSignal:     syscall.SIGKILL,
	afterFirstStart: enableEtcdAuth,
}

// etcdHTTP keeps no connection open, so it leaves no goroutine behind and survives restarts.
var etcdHTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: waitLimit}

// enableEtcdAuth goes through etcd's JSON gateway, since no flag does this.
func enableEtcdAuth(s *Server) error {
	for _, call := range []struct{ path, body string }{
		{"user/add", `{"name":"root","password":"` + Password + `"}`},
		{"role/add", `{"name":"root"}`},
		{"user/grant", `{"user":"root","role":"root"}`},
		{"enable", `{}`},
	} {
		reply, err := etcdHTTP.Post("http://"+s.Addr+"/v3/auth/"+call.path, "application/json", strings.NewReader(call.body))
		if err != nil {
			return err
		}
		body, _ := io.ReadAll(reply.Body) // only for the message
		_ = reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return fmt.Errorf("etcd: auth/%s: %s: %s", call.path, reply.Status, body)
		}
	}
	return nil
}

// EtcdCluster is several etcd servers that replicate one store.
type EtcdCluster struct{ Members []*Server }

// NewEtcdCluster starts a cluster, and closes it when the test ends.
func NewEtcdCluster(t testing.TB, members int) *EtcdCluster {
	t.Helper()
	skipIfShort(t)
	peers := make([]string, members)
	namedPeers := make([]string, members)
	for i := range peers {
		addr, err := FreeAddr()
		require(t, err)
		peers[i] = "http://" + addr
		namedPeers[i] = fmt.Sprintf("m%d=%s", i, peers[i])
	}
	member := *Etcd
	member.afterFirstStart = nil // authentication is turned on once, for the whole cluster
	c := &EtcdCluster{Members: make([]*Server, members)}
	failures := make([]error, members)
	var starting sync.WaitGroup // none is ready until a majority runs
	for i, peer := range peers {
		starting.Go(func() {
			c.Members[i], failures[i] = Start(&member, "--name", fmt.Sprint("m", i), "--listen-peer-urls", peer,
				"--initial-advertise-peer-urls", peer, "--initial-cluster", strings.Join(namedPeers, ","),
				"--heartbeat-interval", "50", "--election-timeout", "500")
			if failures[i] == nil {
				t.Cleanup(func() { require(t, c.Members[i].Close()) })
			}
		})
	}
	starting.Wait()
	require(t, errors.Join(failures...))
	require(t, enableEtcdAuth(c.Members[0]))
	return c
}

// URL returns the URL of a new, empty store, as [Server.URL] does. It names every
// member.
func (c *EtcdCluster) URL() string {
	addrs := make([]string, len(c.Members))
	for i, m := range c.Members {
		addrs[i] = m.Addr
	}
	return c.Members[0].newNamespace(strings.Join(addrs, ","))
}

// Leader waits until a member says that it leads, and returns that one.
func (c *EtcdCluster) Leader() (*Server, error) {
	deadline := time.Now().Add(waitLimit)
	for time.Now().Before(deadline) {
		for _, m := range c.Members {
			if isLeader(m) {
				return m, nil
			}
		}
		time.Sleep(pollInterval)
	}
	return nil, errors.New("etcd has elected no leader")
}

func isLeader(member *Server) bool {
	reply, err := etcdHTTP.Get("http://" + member.Addr + "/metrics")
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	metrics, _ := io.ReadAll(reply.Body) // an answer that is cut short counts as a no
	return bytes.Contains(metrics, []byte("\netcd_server_is_leader 1\n"))
}
