package servertest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// EtcdCluster is several etcd servers that replicate one store.
type EtcdCluster struct{ Members []*Server }

// NewEtcdCluster starts a cluster, and closes it when the test ends.
func NewEtcdCluster(t testing.TB, members int) *EtcdCluster {
	t.Helper()
	peers := make([]string, members)
	named := make([]string, members)
	for i := range peers {
		addr, err := FreeAddr()
		require(t, err)
		peers[i], named[i] = "http://"+addr, fmt.Sprintf("m%d=http://%s", i, addr)
	}
	member := *Etcd
	member.afterFirstStart = nil
	c := &EtcdCluster{make([]*Server, members)}
	failures := make([]error, members)
	var starting sync.WaitGroup // none is ready until a majority runs
	for i, peer := range peers {
		starting.Go(func() {
			c.Members[i], failures[i] = Start(&member, "--name", fmt.Sprint("m", i), "--listen-peer-urls", peer,
				"--initial-advertise-peer-urls", peer, "--initial-cluster", strings.Join(named, ","),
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
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		for _, m := range c.Members {
			if leads(m) {
				return m, nil
			}
		}
	}
	return nil, errors.New("etcd has elected no leader")
}

func leads(member *Server) bool {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	reply, err := client.Get("http://" + member.Addr + "/metrics")
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	metrics, _ := io.ReadAll(reply.Body) // a member that breaks off does not lead
	return bytes.Contains(metrics, []byte("\netcd_server_is_leader 1\n"))
}
