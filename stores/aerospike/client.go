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

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

const (
	// requestTimeout bounds connecting, and a request for one key.
	requestTimeout = 10 * time.Second
	// bulkTimeout bounds a bulk get, and the silence in a scan.
	bulkTimeout = time.Minute
)

var errClosed = errs.New(stores.ErrClosed, "the store is closed")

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
	connected := make(chan outcome[*as.Client])
	go func() {
		client, err := as.NewClientWithPolicyAndHost(policy, seeds...)
		select {
		case connected <- outcome[*as.Client]{client, explain(err)}:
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

// basePolicy reads the newest copy of a record, also while it moves between nodes.
func basePolicy(timeout time.Duration, filter *as.Expression) as.BasePolicy {
	p := *as.NewPolicy()
	p.ReadModeAP = as.ReadModeAPAll
	p.TotalTimeout = timeout
	p.SocketTimeout = timeout
	p.MaxRetries = 4
	p.FilterExpression = filter
	return p
}

// lease keeps a client open while the store is, and after that for the requests
// that callers abandoned, which the client cannot interrupt.
type lease struct {
	client  *as.Client
	release func()

	mu       sync.Mutex
	requests int
	closed   bool
}

func newLease(client *as.Client, release func()) *lease {
	return &lease{client: client, release: release}
}

func (l *lease) enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.requests++
	}
	return !l.closed
}

func (l *lease) leave() { l.update(func() { l.requests-- }) }

func (l *lease) close() { l.update(func() { l.closed = true }) }

func (l *lease) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.closed && l.requests == 0 {
		l.release()
	}
}

type outcome[T any] struct {
	value T
	err   error
}

// await returns when request does, or when ctx ends. Since request may outlive
// the call, it must share no memory with the store's caller.
func await[T any](ctx context.Context, l *lease, request func() (T, error)) (none T, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	if !l.enter() {
		return none, errClosed
	}
	if ctx.Done() == nil {
		defer l.leave()
		return request()
	}
	done := make(chan outcome[T], 1)
	go func() {
		value, err := request()
		l.leave()
		done <- outcome[T]{value, err}
	}()
	return receive(ctx, done)
}

func receive[T any](ctx context.Context, from <-chan outcome[T]) (none T, err error) {
	select {
	case o := <-from:
		return o.value, o.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
