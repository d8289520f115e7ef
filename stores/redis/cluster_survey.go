package redis

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

// surveyLifetime is how long a survey is used. An automatic failover takes longer than that, so a
// slot migration that one interrupts has been seen by then.
const surveyLifetime = time.Second

// slotImport is a slot that is being migrated, and the primary that is importing it.
type slotImport struct {
	slot     int
	importer *transport.Conn
}

// survey is the result of asking every node of a cluster for its settings and for the slots that it
// is importing. Only the node itself knows those.
type survey struct {
	began   time.Time
	done    chan struct{} // closed once the fields below are complete
	imports []slotImport
	// unsupported is why some node cannot hold a store any more.
	unsupported error
	// unresponsive has the nodes that gave no answer in time.
	unresponsive map[string]bool
}

// surveyCache keeps the latest survey, and starts another when a call finds it too old.
type surveyCache struct {
	conn *transport.Conn
	mu   sync.Mutex
	last *survey
}

// importingSlots returns the slots that are being migrated, or an error if a node's settings are
// not supported.
func (cache *surveyCache) importingSlots(ctx context.Context) ([]slotImport, error) {
	s := cache.current()
	select {
	case <-s.done:
		return s.imports, s.unsupported
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// current returns a survey that is under way or recent.
func (cache *surveyCache) current() *survey {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	var unresponsive map[string]bool
	if last := cache.last; last != nil {
		if !last.isDone() || time.Since(last.began) < surveyLifetime {
			return last
		}
		unresponsive = last.unresponsive
	}
	cache.last = &survey{began: time.Now(), done: make(chan struct{}), unresponsive: map[string]bool{}}
	go cache.last.run(cache.conn, unresponsive)
	return cache.last
}

func (s *survey) isDone() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// unresponsiveNodeWait is how long a survey waits for a node that did not answer the last one. A
// node that hangs must not hold up the calls to other shards.
const unresponsiveNodeWait = 50 * time.Millisecond

// run asks all the nodes at once, and tells the connection which slots each primary has.
func (s *survey) run(cluster *transport.Conn, wasUnresponsive map[string]bool) {
	defer close(s.done)
	var asking sync.WaitGroup
	var mu sync.Mutex
	for addr, client := range cluster.Client().Nodes() {
		wait := slowNodeWait
		if wasUnresponsive[addr] {
			wait = unresponsiveNodeWait
		}
		asking.Go(func() {
			node := transport.Borrow(client)
			line, info, err := askNode(node, wait)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				s.unresponsive[addr] = true
				return
			}
			s.unsupported = cmp.Or(s.unsupported, checkNodeInfo(addr, info))
			s.imports = append(s.imports, parseImports(node, line)...)
			assignSlots(cluster, addr, line)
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
func askNode(node *transport.Conn, wait time.Duration) (line string, info map[string]string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	replies, err := node.Read(ctx, transport.Command{"CLUSTER", "NODES"}, transport.Command{"INFO", "server", "memory"})
	if err != nil {
		return "", nil, err
	}
	nodes, err := replies[0].ToString()
	if err != nil {
		return "", nil, err
	}
	info, err = parseInfo(&replies[1])
	if err != nil {
		return "", nil, err
	}
	return ownLine.FindString(nodes), info, nil
}

func parseImports(node *transport.Conn, line string) (found []slotImport) {
	for _, match := range importing.FindAllStringSubmatch(line, -1) {
		slot, _ := strconv.Atoi(match[1]) // they are digits
		found = append(found, slotImport{slot, node})
	}
	return found
}

func assignSlots(cluster *transport.Conn, addr, line string) {
	_, runs, _ := strings.Cut(line, "connected")
	for _, match := range slotRun.FindAllStringSubmatch(runs, -1) {
		first, _ := strconv.Atoi(match[1]) // they are digits
		last, _ := strconv.Atoi(cmp.Or(match[2], match[1]))
		cluster.AssignSlots(addr, first, last)
	}
}
