package aerospike

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

const (
	// requestTimeout bounds connecting, and a request for one key.
	requestTimeout = 10 * time.Second
	// bulkTimeout bounds a bulk get, and the silence in a scan.
	bulkTimeout = time.Minute
)

var errClosed = stores.Errorf(stores.ErrClosed, "the store is closed")

// connect returns a new client. That cannot be interrupted, so if ctx ends first, the client is
// closed once it has connected.
func connect(ctx context.Context, u *remote.URL) (*as.Client, error) {
	policy := as.NewClientPolicy()
	policy.User = u.User
	policy.Password = u.Password
	policy.TlsConfig = u.TLS
	policy.Timeout = requestTimeout
	var seeds []*as.Host
	for _, addr := range u.Addrs {
		host, digits, _ := net.SplitHostPort(addr) // ParseURL joined them
		port, _ := strconv.Atoi(digits)
		seeds = append(seeds, as.NewHost(host, port))
	}
	connected := make(chan result[*as.Client])
	go func() {
		client, err := as.NewClientWithPolicyAndHost(policy, seeds...)
		select {
		case connected <- result[*as.Client]{client, explainError(err)}:
		case <-ctx.Done():
			if err == nil {
				client.Close()
			}
		}
	}()
	client, err := receive(ctx, connected)
	if err != nil {
		return nil, fmt.Errorf("connect to Aerospike at %s: %w", strings.Join(u.Addrs, ", "), err)
	}
	return client, nil
}

// basePolicy returns a policy that reads the newest copy of a record, even while it moves between
// nodes.
func basePolicy(timeout time.Duration, filter *as.Expression) as.BasePolicy {
	p := *as.NewPolicy()
	p.ReadModeAP = as.ReadModeAPAll
	p.TotalTimeout = timeout
	p.SocketTimeout = timeout
	p.MaxRetries = 4
	p.FilterExpression = filter
	return p
}

// clientRef counts the users of a client, and closes it after the last. A request cannot be
// interrupted, so one whose caller has given up may still be running after the store's Close.
type clientRef struct {
	client      *as.Client
	closeClient func()

	mu       sync.Mutex
	requests int  // under way
	closed   bool // the store is closed
}

func newClientRef(client *as.Client, closeClient func()) *clientRef {
	return &clientRef{client: client, closeClient: closeClient}
}

// acquire counts a new request, or reports false if the store is closed.
func (ref *clientRef) acquire() bool {
	ref.mu.Lock()
	defer ref.mu.Unlock()
	if ref.closed {
		return false
	}
	ref.requests++
	return true
}

// release ends a request that acquire counted.
func (ref *clientRef) release() {
	ref.mu.Lock()
	defer ref.mu.Unlock()
	ref.requests--
	ref.closeIfUnused()
}

// close refuses new requests, and closes the client once those under way have ended.
func (ref *clientRef) close() {
	ref.mu.Lock()
	defer ref.mu.Unlock()
	ref.closed = true
	ref.closeIfUnused()
}

// closeIfUnused requires ref.mu.
func (ref *clientRef) closeIfUnused() {
	if ref.closed && ref.requests == 0 {
		ref.closeClient()
	}
}

// result carries a function's results over a channel.
type result[T any] struct {
	value T
	err   error
}

// await runs request and returns its result, or the context's error if that ends first. Since
// request may outlive the call, it must share no memory with the store's caller.
func await[T any](ctx context.Context, ref *clientRef, request func() (T, error)) (none T, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	if !ref.acquire() {
		return none, errClosed
	}
	if ctx.Done() == nil {
		defer ref.release()
		return request()
	}
	done := make(chan result[T], 1)
	go func() {
		value, err := request()
		ref.release()
		done <- result[T]{value, err}
	}()
	return receive(ctx, done)
}

func receive[T any](ctx context.Context, from <-chan result[T]) (none T, err error) {
	select {
	case o := <-from:
		return o.value, o.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
