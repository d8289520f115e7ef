package redis_test

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// relay is a network between clients and a server of the test.
type relay struct {
	// target gives the server's address, for each new connection.
	target func() string
	// bytesPerSecond, if set, slows each connection in both directions.
	bytesPerSecond int
	// longestReply is the most bytes that a connection got without sending any.
	longestReply atomic.Int64
}

// start returns the address for clients.
func (r *relay) start(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return listener.Addr().String()
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", r.target())
	if err != nil {
		return
	}
	var reply atomic.Int64
	var requests sync.WaitGroup
	requests.Go(func() {
		r.copy(server, client, func(int) { reply.Store(0) })
	})
	r.copy(client, server, func(n int) {
		size := reply.Add(int64(n))
		if size > r.longestReply.Load() {
			r.longestReply.Store(size)
		}
	})
	requests.Wait()
}

func (r *relay) copy(to, from net.Conn, count func(int)) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		count(n)
		if r.bytesPerSecond > 0 {
			time.Sleep(time.Second * time.Duration(n) / time.Duration(r.bytesPerSecond))
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
