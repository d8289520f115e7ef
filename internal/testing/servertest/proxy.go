package servertest

import (
	"bytes"
	"net"
	"sync"
	"testing"
)

// Proxy stands between clients and a server, to count and to disturb their
// traffic. A request is what a client sends before it hears a reply.
type Proxy struct {
	// Addr is the host and port for clients.
	Addr string

	server *Server

	mu          sync.Mutex
	resumed     *sync.Cond // signals that hung has become false
	hung        bool
	requests    int
	drop        *Drop // waits for a request with its marker
	connections map[*connection]bool
}

// Drop describes the request at which a connection breaks.
type Drop struct {
	// Marker picks the first request that holds these bytes. Later moves on by
	// that many requests on the same connection.
	Marker []byte
	Later  int
	// Answered lets the server get the request and answer, and loses the answer.
	Answered bool
	// Reply is what the client gets in place of the answer, as from a pooler that
	// has lost its server.
	Reply []byte
	// Then, if set, is called just before the connection closes.
	Then func()
}

// connection is a client's connection to the proxy, paired with the proxy's own to the server.
type connection struct {
	client net.Conn
	server net.Conn
	// awaitingReply is true if the client sent last, so that more bytes from it are the same request.
	awaitingReply bool
	// drop is set once the connection has carried the marker. Its Later then counts down.
	drop *Drop
	// muted is true once the request to drop has come. Nothing more is passed on to the client.
	muted bool
}

// NewProxy starts a proxy, which ends with the test.
func NewProxy(t testing.TB, server *Server) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require(t, err)
	p := &Proxy{Addr: listener.Addr().String(), server: server, connections: map[*connection]bool{}}
	p.resumed = sync.NewCond(&p.mu)
	var accepting, relaying sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.connect(client, &relaying)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		p.Cut()
		p.Resume()
		relaying.Wait()
	})
	return p
}

// URL is like [Server.URL], by way of the proxy.
func (p *Proxy) URL() string { return p.server.newNamespace(p.Addr) }

// Hang holds back all traffic, on new connections too, until Resume.
func (p *Proxy) Hang() { p.locked(func() { p.hung = true }) }

// Resume delivers what Hang held back.
func (p *Proxy) Resume() {
	p.locked(func() {
		p.hung = false
		p.resumed.Broadcast()
	})
}

// Cut closes every connection now.
func (p *Proxy) Cut() {
	p.locked(func() {
		for c := range p.connections {
			c.close()
		}
	})
}

// Drop breaks one connection, at a request yet to come. The function it returns
// cancels that, if it has not happened.
func (p *Proxy) Drop(d Drop) (cancel func()) {
	p.locked(func() { p.drop = &d })
	return func() {
		p.locked(func() {
			p.drop = nil
			for c := range p.connections {
				if !c.muted {
					c.drop = nil
				}
			}
		})
	}
}

// Requests returns how many requests clients have sent.
func (p *Proxy) Requests() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests
}

// RoundTrips returns how many requests a call usually takes: the fewest in five
// runs, which leaves out connecting, preparing and background work.
func (p *Proxy) RoundTrips(call func()) (fewest int) {
	for run := range 5 {
		before := p.Requests()
		call()
		if n := p.Requests() - before; run == 0 || n < fewest {
			fewest = n
		}
	}
	return fewest
}

func (p *Proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// connect dials the server for a new client, and relays between the two in the background.
func (p *Proxy) connect(client net.Conn, relaying *sync.WaitGroup) {
	server, err := net.Dial("tcp", p.server.Addr)
	if err != nil {
		_ = client.Close()
		return
	}
	c := &connection{client: client, server: server}
	p.locked(func() { p.connections[c] = true })
	requests := rawStream(client)
	replies := rawStream(server)
	if p.server.engine.http2 {
		requests = http2Stream(client, http2PrefaceSize)
		replies = http2Stream(server, 0)
	}
	relaying.Go(func() { p.relay(c, requests, server, p.onRequest) })
	relaying.Go(func() { p.relay(c, replies, client, p.onReply) })
}

func (c *connection) close() {
	_ = c.client.Close()
	_ = c.server.Close()
}

// relay copies one direction of a connection, until it closes or decide returns a Drop.
// decide sees each chunk that is part of a request or reply, with the lock held.
func (p *Proxy) relay(c *connection, from stream, to net.Conn, decide func(*connection, []byte) *Drop) {
	defer p.locked(func() {
		c.close()
		delete(p.connections, c)
	})
	for chunk, isMessage := range from {
		var drop *Drop
		var discard bool
		p.locked(func() {
			for p.hung {
				p.resumed.Wait()
			}
			if isMessage {
				drop = decide(c, chunk)
			}
			discard = c.muted && to == c.client
		})
		if drop != nil {
			if drop.Then != nil {
				drop.Then()
			}
			_, _ = c.client.Write(drop.Reply) // the client may have left
			return
		}
		if discard {
			continue
		}
		if _, err := to.Write(chunk); err != nil {
			return
		}
	}
}

// onRequest counts requests, and returns a Drop if the connection is to break before the server gets this one.
func (p *Proxy) onRequest(c *connection, chunk []byte) *Drop {
	if !c.awaitingReply {
		c.awaitingReply = true
		p.requests++
		if c.drop != nil {
			c.drop.Later--
		}
	}
	if p.drop != nil && bytes.Contains(chunk, p.drop.Marker) {
		c.drop = p.drop
		p.drop = nil
	}
	if c.drop == nil || c.drop.Later > 0 {
		return nil
	}
	c.muted = true
	if c.drop.Answered {
		return nil
	}
	return c.drop
}

// onReply returns a Drop if this is the answer that is to be lost.
func (p *Proxy) onReply(c *connection, _ []byte) *Drop {
	c.awaitingReply = false
	if c.muted && c.drop.Answered {
		return c.drop
	}
	return nil
}
