package redis

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// censusLease is how long a census is trusted. A failover that the cluster makes by
// itself takes longer, so a move that it interrupts has been seen.
const censusLease = time.Second

// arrival is a slot, and the primary that is importing it.
type arrival struct {
	slot int
	at   *conn
}

// census is what the nodes said of their imports and settings. Only a node itself knows them.
type census struct {
	began    time.Time
	done     chan struct{}
	arrivals []arrival
	// refusal is why some node cannot hold a store any more.
	refusal error
	// silent has the nodes that gave no answer in time.
	silent map[string]bool
}

// imports takes a census when a call needs one.
type imports struct {
	conn *conn
	mu   sync.Mutex
	last *census
}

func (im *imports) arrivals(ctx context.Context) ([]arrival, error) {
	c := im.current()
	select {
	case <-c.done:
		return c.arrivals, c.refusal
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (im *imports) current() *census {
	im.mu.Lock()
	defer im.mu.Unlock()
	var silent map[string]bool
	if c := im.last; c != nil {
		select {
		case <-c.done:
			silent = c.silent
		default:
			return c
		}
		if time.Since(c.began) < censusLease {
			return c
		}
	}
	im.last = &census{began: time.Now(), done: make(chan struct{}), silent: map[string]bool{}}
	go im.last.take(im.conn, silent)
	return im.last
}

// silentWait is how long a census waits for a node that the last one gave up on. A
// node that hangs must not hold up the calls to other shards.
const silentWait = 50 * time.Millisecond

func (c *census) take(cluster *conn, silent map[string]bool) {
	defer close(c.done)
	var asking sync.WaitGroup
	var mu sync.Mutex
	for addr, client := range cluster.client().Nodes() {
		wait := stragglerWait
		if silent[addr] {
			wait = silentWait
		}
		asking.Go(func() {
			node := borrow(client)
			line, info, err := askNode(node, wait)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				c.silent[addr] = true
				return
			}
			c.refusal = cmp.Or(c.refusal, judgeNode(addr, info))
			c.arrivals = append(c.arrivals, arrivalsAt(node, line)...)
			assignSlots(cluster.shards, addr, line)
		})
	}
	asking.Wait()
}

// These match a primary's own line of CLUSTER NODES, an import on it, and a run of its slots.
var (
	ownLine   = regexp.MustCompile(` myself,master.*`)
	importing = regexp.MustCompile(`\[(\d+)-<-`)
	slotRun   = regexp.MustCompile(` (\d+)(?:-(\d+))?`)
)

// askNode returns a node's own line of CLUSTER NODES, which is empty for a replica, and its INFO.
func askNode(node *conn, wait time.Duration) (line string, info map[string]string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	replies, err := node.read(ctx, command{"CLUSTER", "NODES"}, command{"INFO", "server", "memory"})
	if err != nil {
		return "", nil, err
	}
	nodes, err := replies[0].ToString()
	if err != nil {
		return "", nil, err
	}
	info, err = parseInfo(&replies[1])
	return ownLine.FindString(nodes), info, err
}

func arrivalsAt(node *conn, line string) (found []arrival) {
	for _, match := range importing.FindAllStringSubmatch(line, -1) {
		slot, _ := strconv.Atoi(match[1]) // they are digits
		found = append(found, arrival{slot, node})
	}
	return found
}

func assignSlots(shards *shardBacklogs, addr, line string) {
	_, runs, _ := strings.Cut(line, "connected")
	for _, match := range slotRun.FindAllStringSubmatch(runs, -1) {
		first, _ := strconv.Atoi(match[1]) // they are digits
		last, _ := strconv.Atoi(cmp.Or(match[2], match[1]))
		shards.assign(addr, first, last)
	}
}
