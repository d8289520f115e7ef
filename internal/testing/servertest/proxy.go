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

	mu       sync.Mutex
	flowing  *sync.Cond
	hung     bool
	requests int
	drop     *Drop
	links    map[*link]bool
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

// link is a client's connection with its own to the server.
type link struct {
	client, server net.Conn
	asking         bool // the client spoke last
	drop           *Drop
	mute           bool // the client hears no more
}

// NewProxy starts a proxy, which ends with the test.
func NewProxy(t testing.TB, server *Server) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require(t, err)
	p := &Proxy{Addr: listener.Addr().String(), server: server, links: map[*link]bool{}}
	p.flowing = sync.NewCond(&p.mu)
	var accepting, relaying sync.WaitGroup
	accepting.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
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
func (p *Proxy) Resume() { p.locked(func() { p.hung = false; p.flowing.Broadcast() }) }

// Cut closes every connection now.
func (p *Proxy) Cut() {
	p.locked(func() {
		for l := range p.links {
			l.close()
		}
	})
}

// Drop breaks one connection, at a request yet to come. The function it returns
// calls that off, if it has not happened.
func (p *Proxy) Drop(d Drop) (cancel func()) {
	p.locked(func() { p.drop = &d })
	return func() {
		p.locked(func() {
			p.drop = nil
			for l := range p.links {
				if !l.mute {
					l.drop = nil
				}
			}
		})
	}
}

// Requests returns how many requests clients have sent.
func (p *Proxy) Requests() (n int) {
	p.locked(func() { n = p.requests })
	return n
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

func (p *Proxy) connect(client net.Conn, relaying *sync.WaitGroup) {
	server, err := net.Dial("tcp", p.server.Addr)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.locked(func() { p.links[l] = true })
	requests := chunks(client)
	replies := chunks(server)
	if p.server.engine.http2 {
		requests, replies = frames(client, http2Preface), frames(server, 0)
	}
	relaying.Go(func() { p.relay(l, requests, server, p.onRequest) })
	relaying.Go(func() { p.relay(l, replies, client, p.onReply) })
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// relay copies one direction of a link, until decide returns a Drop.
func (p *Proxy) relay(l *link, from pieces, to net.Conn, decide func(*link, []byte) *Drop) {
	defer p.locked(func() { l.close(); delete(p.links, l) })
	for piece, payload := range from {
		var drop *Drop
		var lost bool
		p.locked(func() {
			for p.hung {
				p.flowing.Wait()
			}
			if payload {
				drop = decide(l, piece)
			}
			lost = l.mute && to == l.client
		})
		if drop != nil {
			if drop.Then != nil {
				drop.Then()
			}
			_, _ = l.client.Write(drop.Reply) // the client may have left
			return
		}
		if lost {
			continue
		}
		if _, err := to.Write(piece); err != nil {
			return
		}
	}
}

func (p *Proxy) onRequest(l *link, piece []byte) *Drop {
	if !l.asking {
		l.asking = true
		p.requests++
		if l.drop != nil {
			l.drop.Later--
		}
	}
	if p.drop != nil && bytes.Contains(piece, p.drop.Marker) {
		l.drop = p.drop
		p.drop = nil
	}
	if l.drop == nil || l.drop.Later > 0 {
		return nil
	}
	l.mute = true
	if l.drop.Answered {
		return nil
	}
	return l.drop
}

func (p *Proxy) onReply(l *link, _ []byte) *Drop {
	l.asking = false
	if l.mute && l.drop.Answered {
		return l.drop
	}
	return nil
}
