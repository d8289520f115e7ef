package servertest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// Slots is the number of hash slots in a cluster.
const Slots = 16384

// Cluster is a Redis or Valkey Cluster. Its nodes do not sync each commit.
type Cluster struct {
	// Primaries start with equal runs of slots, in order. Replicas[i] starts as
	// a replica of Primaries[i%len(Primaries)].
	Primaries, Replicas []*Node
}

// Node is a server of a [Cluster] or a [Sentinel].
type Node struct {
	*Server
	// ID is its name in a cluster.
	ID string
	// Client talks to this node alone, and follows no redirection.
	Client rueidis.Client
}

// StartCluster starts primaries with so many replicas each, and returns once
// every node knows them all and takes requests. The caller must Close it.
func StartCluster(engine *Engine, primaries, replicas int) (*Cluster, error) {
	c := &Cluster{}
	for i := range primaries * (1 + replicas) {
		node, err := startNode(engine)
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		if i < primaries {
			c.Primaries = append(c.Primaries, node)
		} else {
			c.Replicas = append(c.Replicas, node)
		}
	}
	if err := c.form(); err != nil {
		return nil, errors.Join(fmt.Errorf("form a cluster of %s: %w", engine, err), c.Close())
	}
	return c, nil
}

func startNode(engine *Engine) (*Node, error) {
	member := *engine
	member.args = func(s *Server) []string {
		return append(engine.args(s),
			"--cluster-enabled", "yes", "--cluster-port", port(s.peerAddr), "--masterauth", Password,
			"--appendfsync", "no", "--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1",
			"--cluster-allow-replica-migration", "no")
	}
	server, err := Start(&member)
	if err != nil {
		return nil, err
	}
	n, err := connectNode(server, Password)
	if err != nil {
		return nil, errors.Join(err, server.Close())
	}
	n.ID, err = n.Do("CLUSTER", "MYID")
	if err != nil {
		n.Client.Close()
		return nil, errors.Join(err, server.Close())
	}
	return n, nil
}

func connectNode(server *Server, password string) (*Node, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{server.Addr}, Password: password, ForceSingleClient: true, DisableCache: true, DisableRetry: true,
	})
	return &Node{Server: server, Client: client}, err
}

// Do runs a command on the node, and returns its reply as fmt prints it.
func (n *Node) Do(command ...string) (string, error) {
	reply, err := n.Client.Do(context.Background(), n.Client.B().Arbitrary(command...).Build()).ToAny()
	return fmt.Sprint(reply), err
}

// Await runs a command until its reply has text in it so many times.
func (n *Node) Await(times int, text string, command ...string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		reply, err := n.Do(command...)
		if err == nil && strings.Count(reply, text) == times {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("%s on %s: got %s, want %q %d times", command, n.Addr, reply, text, times), err)
		}
	}
}

// Nodes returns the primaries and then the replicas.
func (c *Cluster) Nodes() []*Node { return slices.Concat(c.Primaries, c.Replicas) }

func (c *Cluster) form() error {
	for _, step := range []func(int, *Node) error{c.introduce, c.follow, c.settle} {
		for i, n := range c.Nodes() {
			if err := step(i, n); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Cluster) introduce(i int, n *Node) error {
	if _, err := n.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1)); err != nil {
		return err
	}
	if shards := len(c.Primaries); i < shards {
		if _, err := n.Do("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*Slots/shards), strconv.Itoa((i+1)*Slots/shards-1)); err != nil {
			return err
		}
	}
	return n.meet(c.Nodes()[:i])
}

// meet tells others of the node and its role, which gossip takes seconds to do.
func (n *Node) meet(others []*Node) error {
	for _, other := range others {
		host, clients, _ := net.SplitHostPort(other.Addr)
		if _, err := n.Do("CLUSTER", "MEET", host, clients, port(other.peerAddr)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) follow(i int, n *Node) error {
	if i < len(c.Primaries) {
		return nil
	}
	if err := n.Await(0, "handshake", "CLUSTER", "NODES"); err != nil {
		return err
	}
	if err := n.Await(1, "OK", "CLUSTER", "REPLICATE", c.Primaries[i%len(c.Primaries)].ID); err != nil {
		return err
	}
	return n.meet(slices.Delete(c.Nodes(), i, i+1))
}

func (c *Cluster) settle(i int, n *Node) error {
	if err := n.Await(1, "cluster_state:ok", "CLUSTER", "INFO"); err != nil {
		return err
	}
	if err := n.Await(len(c.Replicas), "slave ", "CLUSTER", "NODES"); err != nil || i < len(c.Primaries) {
		return err
	}
	return n.Await(1, "master_link_status:up", "INFO", "replication")
}

// BaseURL returns the first node's URL without parameters, which the engine's
// own client libraries take too.
func (c *Cluster) BaseURL() string { return c.Primaries[0].BaseURL() }

// URL returns the URL of a new, empty store, as [Server.URL] does. It has
// durability=relaxed.
func (c *Cluster) URL() string { return c.Primaries[0].URL() + "&durability=relaxed" }

// Close kills the nodes and removes their data.
func (c *Cluster) Close() (err error) {
	for _, n := range c.Nodes() {
		n.Client.Close()
		err = errors.Join(err, n.Close())
	}
	return err
}
