package servertest

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
)

// Slots is the number of hash slots in a cluster.
const Slots = 16384

// Cluster is a Redis or Valkey Cluster. Its nodes do not sync each commit.
type Cluster struct {
	// Primaries start with equal runs of slots, in order. Replicas[i] starts as
	// a replica of Primaries[i%len(Primaries)].
	Primaries, Replicas []*Node
}

// StartCluster starts some primaries, each with the given number of replicas, and returns once
// every node knows them all and takes requests. The caller must Close it.
func StartCluster(engine *Engine, primaries, replicas int) (*Cluster, error) {
	c := &Cluster{}
	for i := range primaries * (1 + replicas) {
		node, err := startClusterNode(engine)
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

func startClusterNode(engine *Engine) (*Node, error) {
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

// Nodes returns the primaries and then the replicas.
func (c *Cluster) Nodes() []*Node { return slices.Concat(c.Primaries, c.Replicas) }

// form makes a cluster of the running nodes. Every node finishes a step before any begins the next.
func (c *Cluster) form() error {
	for _, step := range []func(int, *Node) error{c.join, c.startReplication, c.awaitReady} {
		for i, n := range c.Nodes() {
			if err := step(i, n); err != nil {
				return err
			}
		}
	}
	return nil
}

// join gives node i its slots, if it is a primary, and connects it to the nodes before it.
func (c *Cluster) join(i int, n *Node) error {
	if _, err := n.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1)); err != nil {
		return err
	}
	if shards := len(c.Primaries); i < shards {
		first := i * Slots / shards
		last := (i+1)*Slots/shards - 1
		if _, err := n.Do("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(last)); err != nil {
			return err
		}
	}
	return n.meet(c.Nodes()[:i])
}

// meet tells others of the node and its role, which gossip takes seconds to do.
func (n *Node) meet(others []*Node) error {
	for _, other := range others {
		host, clientPort, _ := net.SplitHostPort(other.Addr)
		if _, err := n.Do("CLUSTER", "MEET", host, clientPort, port(other.peerAddr)); err != nil {
			return err
		}
	}
	return nil
}

// startReplication attaches node i to its primary, if it is a replica.
func (c *Cluster) startReplication(i int, n *Node) error {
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

// awaitReady waits until node i knows every replica and, if it is one, has its primary's data.
func (c *Cluster) awaitReady(i int, n *Node) error {
	if err := n.Await(1, "cluster_state:ok", "CLUSTER", "INFO"); err != nil {
		return err
	}
	if err := n.Await(len(c.Replicas), "slave ", "CLUSTER", "NODES"); err != nil {
		return err
	}
	if i < len(c.Primaries) {
		return nil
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
func (c *Cluster) Close() error {
	var err error
	for _, n := range c.Nodes() {
		n.Client.Close()
		err = errors.Join(err, n.Close())
	}
	return err
}
