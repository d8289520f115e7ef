package aerospike_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// proxy passes on the messages of Aerospike's protocol, to count and to lose them.
type proxy struct {
	addr     string
	flow     sync.RWMutex // locked to hold back all traffic
	requests atomic.Int64 // other than for info, which the client polls
	loss     atomic.Pointer[loss]
}

type loss struct {
	marker   []byte
	answered bool
}

// through opens the tests' store by way of a proxy.
func (s *server) through(t *testing.T) (*proxy, stores.Store) {
	if len(s.GetNodes()) > 1 {
		t.Skip("a proxy stands before one node only")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{addr: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client, s.addr)
		}
	}()
	return p, servertest.Open(t, strings.Replace(s.url(), s.addr, p.addr, 1), stores.Options{})
}

// drop breaks the connection of the next request that holds marker, before the
// server gets it or once the server answers.
func (p *proxy) drop(marker string, answered bool) { p.loss.Store(&loss{[]byte(marker), answered}) }

func (p *proxy) serve(client net.Conn, addr string) {
	defer client.Close()
	node, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer node.Close()
	var mute atomic.Bool
	go func() {
		defer client.Close()
		p.relay(node, client, func([]byte) bool { return !mute.Load() })
	}()
	p.relay(client, node, func(request []byte) bool {
		const info = 1
		if request[1] != info {
			p.requests.Add(1)
		}
		if l := p.loss.Load(); l != nil && bytes.Contains(request, l.marker) && p.loss.CompareAndSwap(l, nil) {
			mute.Store(true)
			return l.answered
		}
		return true
	})
}

// relay copies messages until pass refuses one. Each is a version, a type, six
// bytes of length, and a body.
func (p *proxy) relay(from io.Reader, to io.Writer, pass func(message []byte) bool) {
	for {
		var message bytes.Buffer
		if _, err := io.CopyN(&message, from, 8); err != nil {
			return
		}
		if _, err := io.CopyN(&message, from, int64(binary.BigEndian.Uint32(message.Bytes()[4:]))); err != nil {
			return
		}
		p.flow.RLock()
		passed := pass(message.Bytes())
		p.flow.RUnlock()
		if !passed {
			return
		}
		if _, err := message.WriteTo(to); err != nil {
			return
		}
	}
}
