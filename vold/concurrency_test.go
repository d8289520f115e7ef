package vold_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/vold"
)

func TestServersThatShareAStoreKeepTheNewestTimestamp(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		servers := []caller{newCaller(t, store, vold.Config{}), newCaller(t, store, vold.Config{})}
		var writers sync.WaitGroup
		for i := range 16 {
			writers.Go(func() {
				if w := servers[i%2].stamped(i).do(fmt.Sprintf("PUT /?a=%d&b=%[1]d", i)); w.Code != http.StatusOK {
					t.Errorf("status %d: %s", w.Code, w.Body)
				}
			})
		}
		writers.Wait()
		servers[0].finds("/?a&b", "/:a=15 /:b=15")
	})
}

// overtaken runs slow on one server, and fast on another just after slow's nth
// read of the store that they share.
func overtaken(t *testing.T, nth int, slow, fast func(caller)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore().Shared()
		one := newCaller(t, store, vold.Config{})
		other := newCaller(t, store.Shared(), vold.Config{})
		other.stamped(1).send("PUT /?/a/k=old&/b/k=old&" + numbered(300, "host%d/many/k=old&"))
		delay := store.On(mock.Get, mock.Scan).Nth(nth).DelayAfter(time.Second)
		var running sync.WaitGroup
		running.Go(func() { slow(one) })
		synctest.Wait()
		if delay.Struck() != 1 {
			t.Error("the request was not held up")
		}
		fast(other)
		running.Wait()
	})
}

func TestAWriteThatIsOvertakenDoesNotUndoTheOther(t *testing.T) {
	for _, slow := range []string{"PUT /a?k=late", "POST /a?k"} {
		overtaken(t, 1, func(c caller) {
			c.stamped(2).send(slow)
			c.finds("/a?k", "/a/:k=new")
		}, func(c caller) { c.stamped(3).send("PUT /a?k=new") })
	}
	overtaken(t, 1, func(c caller) {
		c.send("POST /a?k")
		c.finds("/a?k", "")
	}, func(c caller) { c.send("DELETE /a?k") })
}

func TestALookupSeesAllOfAWriteOrNone(t *testing.T) {
	overtaken(t, 1,
		func(c caller) { c.finds("/?/a/k&/b/k", "/a/:k=old /b/:k=old") },
		func(c caller) { c.send("PUT /?/a/k=new&/b/k=new") })
	for nth := 1; nth <= 2; nth++ {
		overtaken(t, nth,
			func(c caller) {
				if got := summary(c.get("/a/inner?k")); got != "/a/:k=old" && got != "/a/inner/:k=near" {
					c.Errorf("got %q, which is from neither before the write nor after it", got)
				}
			},
			func(c caller) { c.send("PUT /a?k=far&/inner/k=near") })
	}
}

func TestKeysThatLeadToOneRecordDoNotMixItsOldAndNewValues(t *testing.T) {
	for _, target := range []string{"/a?k&k...", "/a?/x/k...&/y/k...", "/a?...&k..."} {
		for nth := 1; nth <= 2; nth++ {
			overtaken(t, nth, func(c caller) {
				if got := summary(c.get(target)); got != "/a/:k=old" && got != "/a/:k=new" {
					t.Errorf("GET %s: got %s", target, got)
				}
			}, func(c caller) { c.send("PUT /a?k=new") })
		}
	}
}

func TestALookupSeesAllOfAWriteToManySourcesOrNone(t *testing.T) {
	overtaken(t, 1,
		func(c caller) { c.finds("/many?k", "/many/:k=new") },
		func(c caller) { c.send("PUT /many?" + numbered(300, "host%d/k=new&")) })
}

func TestALookupSeesAllOfAWriteToLargeSourcesOrNone(t *testing.T) {
	overtaken(t, 1, func(c caller) {
		c.send("PUT /large?a/k=old&z/k=old")
		c.putSources(20)
		if values := c.get("/large?k")[0].Values; len(values) != 2 || values[0] != "new" {
			t.Errorf("got %.10q", values)
		}
	}, func(c caller) { c.send("PUT /large?a/k=new&z/k=new") })
}

// putSources gives the key /large/k so many sources, with one value of 250 KiB.
func (c caller) putSources(n int) {
	for i := range n {
		c.inJSON().send(fmt.Sprintf("PUT /large\n"+`[{"name":"k","source":"m%d","values":["%s"]}]`, i, strings.Repeat("v", 250<<10)))
	}
}

// pipes is a listener without a network, on which time can be faked.
type pipes struct {
	conns  chan net.Conn
	closed context.Context
	close  func()
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.close()
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- far:
		return near, nil
	case <-p.closed.Done():
		return nil, net.ErrClosed
	}
}

// serve runs a handler that has the token, until stop or the end of the test.
func serve(c caller) (client *vold.Client, listener *pipes, stop func() error) {
	listener = &pipes{conns: make(chan net.Conn)}
	listener.closed, listener.close = context.WithCancel(context.Background())
	ctx, cancel := context.WithCancel(c.Context())
	served := make(chan error)
	go func() { served <- c.handler.Serve(ctx, listener) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	c.Cleanup(func() { ok(c.T, stop()) })
	return &vold.Client{URL: "http://localhost", Token: token, Transport: &http.Transport{DialContext: listener.dial}}, listener, stop
}

func TestShutdownLetsARequestFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		client, _, stop := serve(newCaller(t, store, vold.Config{Token: token}))
		store.On(mock.Commit).Delay(5 * time.Second)
		put := make(chan error, 1)
		go func() { put <- client.Put(t.Context(), web) }()
		synctest.Wait()
		ok(t, stop())
		ok(t, <-put)
		if _, err := client.Get(t.Context(), web.Key); err == nil {
			t.Error("a request was served after the shutdown")
		}
	})
}

func TestAClientThatStallsIsCutOff(t *testing.T) {
	for start, limit := range map[string]time.Duration{
		"GET /?k HTTP/1.1\r\n": 10 * time.Second,
		"PUT /?k HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + token + "\r\nContent-Length: 9\r\n\r\n": 30 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			_, listener, _ := serve(newCaller(t, mock.NewStore(), vold.Config{Token: token}))
			conn, err := listener.dial(t.Context(), "", "")
			ok(t, err)
			defer conn.Close()
			began := time.Now()
			_, err = fmt.Fprint(conn, start)
			ok(t, err)
			_, _ = conn.Read(make([]byte, 1))
			if time.Since(began) != limit {
				t.Errorf("the server waited for %v, want %v", time.Since(began), limit)
			}
		})
	}
}
