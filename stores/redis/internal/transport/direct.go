package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

const (
	// maxDirect is how many direct connections a store opens.
	maxDirect = 4
	// directBuffer is the size of such a connection's buffer in each direction.
	directBuffer = 64 << 10
)

var errDirectBroken = errors.New("the connection was closed")

// directConn is a client with one network connection, which it never replaces. rueidis has the
// caller's goroutine write and read, as long as requests come one at a time and cannot be cancelled.
type directConn struct {
	client rueidis.Client
	// socket is closed to end a request early.
	socket net.Conn
}

func dialDirect(option rueidis.ClientOption) (*directConn, error) {
	conn := &directConn{}
	option.ForceSingleClient = true
	option.PipelineMultiplex = -1 // one connection
	option.RingScaleEachConn = 1
	option.ReadBufferEachConn = directBuffer
	option.WriteBufferEachConn = directBuffer
	option.Dialer.KeepAlive = -1 // no PING, which would be a second request at a time
	var dialed atomic.Bool
	option.DialCtxFn = func(ctx context.Context, addr string, _ *net.Dialer, config *tls.Config) (net.Conn, error) {
		if dialed.Swap(true) {
			return nil, errDirectBroken
		}
		return conn.dial(ctx, addr, config)
	}
	client, err := newClient(context.Background(), option)
	if err != nil {
		return nil, err
	}
	conn.client = client
	return conn, nil
}

func (c *directConn) dial(ctx context.Context, addr string, config *tls.Config) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: rueidis.DefaultDialTimeout, KeepAlive: rueidis.DefaultTCPKeepAlive}
	dial := dialer.DialContext
	if config != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext
	}
	conn, err := dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c.socket = conn
	if secured, ok := conn.(*tls.Conn); ok {
		c.socket = secured.NetConn() // closing TLS writes, and so can wait
	}
	return conn, nil
}

func (c *directConn) interrupt() { _ = c.socket.Close() }

// directPool has the direct connections to a single server. Nobody waits for one.
type directPool struct {
	option rueidis.ClientOption
	// slots is a semaphore, with an element for each connection that is open or being dialed.
	slots chan struct{}

	mu     sync.Mutex
	idle   []*directConn
	closed bool
}

func newDirectPool(option rueidis.ClientOption) *directPool {
	return &directPool{option: option, slots: make(chan struct{}, maxDirect)}
}

// takeIdle returns nil if no connection is idle.
func (p *directPool) takeIdle() *directConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	conn := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return conn
}

// dial returns a new connection, or nil if the pool is full or the server accepts no more. Its only
// error is a timeout, which another kind of connection would spend again.
func (p *directPool) dial() (*directConn, error) {
	select {
	case p.slots <- struct{}{}:
	default:
		return nil, nil
	}
	conn, err := dialDirect(p.option)
	if err == nil {
		return conn, nil
	}
	time.AfterFunc(redialInterval, func() { <-p.slots })
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	return nil, nil
}

// send makes a request on a connection from takeIdle or dial, and gives that back. If ctx ends
// first, the connection is lost.
func (p *directPool) send(ctx context.Context, conn *directConn, commands []Command) ([]rueidis.RedisMessage, error) {
	stop := context.AfterFunc(ctx, conn.interrupt)
	replies, err := pipeline(context.Background(), conn.client, commands, direct)
	if !stop() {
		p.discard(conn)
		return nil, ctx.Err()
	}
	if err != nil && !IsServerError(err) {
		p.discard(conn)
		return nil, err
	}
	if !p.keep(conn) {
		p.discard(conn)
	}
	return replies, err
}

// keep makes a connection idle. It reports false if the pool is closed.
func (p *directPool) keep(conn *directConn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	p.idle = append(p.idle, conn)
	return true
}

func (p *directPool) discard(conn *directConn) {
	conn.interrupt() // or Close would wait for the server
	conn.client.Close()
	<-p.slots
}

// close closes the idle connections. The others are closed when their requests end.
func (p *directPool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for conn := p.takeIdle(); conn != nil; conn = p.takeIdle() {
		p.discard(conn)
	}
}
