package redis

import (
	"context"
	"regexp"
	"strconv"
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

// census is what the nodes said of their imports. Only a node itself knows them.
type census struct {
	began    time.Time
	done     chan struct{}
	arrivals []arrival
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
		return c.arrivals, nil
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
	for addr, client := range cluster.client.Nodes() {
		wait := stragglerWait
		if silent[addr] {
			wait = silentWait
		}
		asking.Go(func() {
			found, err := arrivalsAt(&conn{client: client}, wait)
			mu.Lock()
			defer mu.Unlock()
			c.arrivals, c.silent[addr] = append(c.arrivals, found...), err != nil
		})
	}
	asking.Wait()
}

// These match a primary's own line of CLUSTER NODES, and an import on it.
var (
	ownLine   = regexp.MustCompile(` myself,master.*`)
	importing = regexp.MustCompile(`\[(\d+)-<-`)
)

func arrivalsAt(node *conn, wait time.Duration) (found []arrival, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	reply, err := node.readOne(ctx, command{"CLUSTER", "NODES"})
	if err != nil {
		return nil, err
	}
	text, err := reply.ToString()
	for _, match := range importing.FindAllStringSubmatch(ownLine.FindString(text), -1) {
		slot, _ := strconv.Atoi(match[1]) // they are digits
		found = append(found, arrival{slot, node})
	}
	return found, err
}
