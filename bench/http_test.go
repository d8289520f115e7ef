package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/vold"
)

// These benchmarks time the VolD service over loopback, beside a handler that
// returns a constant and beside etcd's HTTP gateway:
//
//	go -C bench test -run '^$' -bench HTTP -benchtime 5s
//
// The load comes from this process. It writes prepared bytes to plain sockets,
// since the cost of an http.Client would hide that of the servers.

const httpKeys = 100_000

func httpName(i int) string { return fmt.Sprintf("k%06d", i) }

func httpValue(i int) string { return fmt.Sprintf("host%06d.example.com:8443", i) }

// exchange is a request as it is sent, and text that its reply must have.
type exchange struct{ request, want []byte }

func newExchange(method, target, headers, body, want string) exchange {
	request := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n%s", method, target, headers, len(body), body)
	return exchange{request, []byte(want)}
}

// scattered makes n exchanges, in an order that is not that of their keys.
func scattered(n int, exchangeFor func(i int) exchange) []exchange {
	const stride = 61_803 // shares no factor with a power of ten
	exchanges := make([]exchange, n)
	for i := range exchanges {
		exchanges[i] = exchangeFor(int(int64(i) * stride % int64(n)))
	}
	return exchanges
}

// converse makes exchanges on one connection until next has no more.
func converse(addr string, next func() *exchange) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	var body bytes.Buffer
	for replies, e := bufio.NewReader(conn), next(); e != nil; e = next() {
		if _, err := conn.Write(e.request); err != nil {
			return err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return err
		}
		body.Reset()
		_, err = body.ReadFrom(reply.Body)
		_ = reply.Body.Close()
		if err != nil {
			return err
		}
		if reply.StatusCode != http.StatusOK || !bytes.Contains(body.Bytes(), e.want) {
			return fmt.Errorf("%.200q got %s: %.200s", e.request, reply.Status, &body)
		}
	}
	return nil
}

// drive makes n exchanges over all of the connections.
func drive(b *testing.B, addr string, exchanges []exchange, first, n int) {
	var taken atomic.Int64
	check(b, together(func(int) error {
		return converse(addr, func() *exchange {
			if i := int(taken.Add(1)) - 1; i < n {
				return &exchanges[(first+i)%len(exchanges)]
			}
			return nil
		})
	}))
}

// timeRate returns the requests a second of the benchmark's longest run, or 0 if
// it was not selected. It reports that as a multiple of a peer's rate too.
func timeRate(b *testing.B, name, addr string, exchanges []exchange, peer float64) (rate float64) {
	done := 0
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		drive(b, addr, exchanges, done, b.N)
		done += b.N
		rate = float64(b.N) / b.Elapsed().Seconds()
		b.ReportMetric(rate, "req/s")
		if peer > 0 {
			b.ReportMetric(rate/peer, "x-peer")
		}
	})
	return rate
}

// inBatches returns the exchanges that load the keys, a hundred at a time.
func inBatches(keys int, item func(i int) string, batch func(items []string) exchange) []exchange {
	return scattered(keys/100, func(i int) exchange {
		items := make([]string, 100)
		for j := range items {
			items[j] = item(100*i + j)
		}
		return batch(items)
	})
}

// serveVold starts the service as kvmap serve does, with some keys in it.
func serveVold(b *testing.B, keys int) (addr string) {
	config := vold.Config{Lifetime: 100 * vold.DefaultLifetime}
	handler := must(vold.New(ctx, openDB(b), config))
	listener := must(config.Listen("127.0.0.1:0"))
	serving, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- handler.Serve(serving, listener) }()
	b.Cleanup(func() {
		stop()
		check(b, <-stopped)
	})
	load := inBatches(keys, func(i int) string { return httpName(i) + "=" + httpValue(i) }, func(items []string) exchange {
		return newExchange("PUT", "/c/s1?"+strings.Join(items, "&"), "", "", "<map/>")
	})
	drive(b, listener.Addr().String(), load, 0, len(load))
	return listener.Addr().String()
}

// BenchmarkHTTPGet's target is 0.7 times the rate of the constant.
func BenchmarkHTTPGet(b *testing.B) {
	gets := func(want func(int) string) []exchange {
		return scattered(httpKeys, func(i int) exchange { return newExchange("GET", "/c/s1?"+httpName(i), "", "", want(i)) })
	}
	addr := serveVold(b, httpKeys)
	reply := must(http.Get("http://" + addr + "/c/s1?" + httpName(0))) //nolint:bodyclose // it is, but must hides that
	defer reply.Body.Close()
	body := must(io.ReadAll(reply.Body))
	constant := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/xml")
		_, _ = w.Write(body)
	}))
	defer constant.Close()

	peer := timeRate(b, "constant", constant.Listener.Addr().String(), gets(func(int) string { return httpValue(0) }), 0)
	timeRate(b, "kvmap", addr, gets(httpValue), peer)
}

// BenchmarkHTTPPut's target is twice the rate of etcd. Both sync each write
// before they answer, and etcd's keys have no lease to keep up.
func BenchmarkHTTPPut(b *testing.B) {
	etcd := serveEtcd(b)
	peer := timeRate(b, "etcd", etcd, scattered(httpKeys, func(i int) exchange {
		return newExchange("POST", "/v3/kv/put", "", etcdPut(i), "revision")
	}), 0)
	puts := func(headers string) []exchange {
		return scattered(httpKeys, func(i int) exchange {
			return newExchange("PUT", "/c/s1?"+httpName(i)+"="+httpValue(i), headers, "", "<map/>")
		})
	}
	addr := serveVold(b, httpKeys)
	timeRate(b, "kvmap", addr, puts(""), peer)
	timeRate(b, "kvmap-timestamp", addr, puts("TIMESTAMP: 9999999999999\r\n"), peer) // so far ahead that each takes effect
}

func etcdPut(i int) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`{"key":%q,"value":%q}`, encode([]byte("/c/s1/"+httpName(i))), encode([]byte(httpValue(i))))
}

// serveEtcd starts etcd with its default timing and without a login, which would
// slow it, and loads the keys.
func serveEtcd(b *testing.B) (addr string) {
	addr = servertest.New(b, servertest.Etcd, "--heartbeat-interval", "100", "--election-timeout", "1000").Addr
	login := must(http.Post("http://"+addr+"/v3/auth/authenticate", "application/json", //nolint:bodyclose // it is, but must hides that
		strings.NewReader(`{"name":"root","password":"`+servertest.Password+`"}`)))
	defer login.Body.Close()
	var session struct{ Token string }
	check(b, json.NewDecoder(login.Body).Decode(&session))
	drive(b, addr, []exchange{newExchange("POST", "/v3/auth/disable", "Authorization: "+session.Token+"\r\n", "{}", "revision")}, 0, 1)

	load := inBatches(httpKeys, func(i int) string { return `{"request_put":` + etcdPut(i) + "}" }, func(items []string) exchange {
		return newExchange("POST", "/v3/kv/txn", "", `{"success":[`+strings.Join(items, ",")+"]}", `"succeeded":true`)
	})
	drive(b, addr, load, 0, len(load))
	return addr
}

// BenchmarkHTTPPrefix shows that a lookup's time goes by its matches, and not by
// the number of keys.
func BenchmarkHTTPPrefix(b *testing.B) {
	for _, keys := range []int{1000, httpKeys} {
		addr := serveVold(b, keys)
		for digits, matches := 1, 10; matches <= 1000; digits, matches = digits+1, matches*10 {
			timeRate(b, fmt.Sprintf("%dof%d", matches, keys), addr, scattered(keys/matches, func(i int) exchange {
				last := (i+1)*matches - 1
				name := httpName(last)
				return newExchange("GET", "/c/s1?"+name[:len(name)-digits]+"...", "", "", httpValue(last))
			}), 0)
		}
	}
}

// BenchmarkHTTPCalls makes each call of the protocol through vold.Client, one at a time, with
// one key and with a hundred.
func BenchmarkHTTPCalls(b *testing.B) {
	atSizes(b, func(g *blog) {
		client := vold.Client{URL: "http://" + serveVold(g.B, g.n)}
		for _, n := range []int{1, 100} {
			keys := make([]vold.Key, n)
			entries := make([]vold.Entry, n)
			for i := range keys {
				keys[i] = vold.Key{Scope: "/c/s1/", Name: httpName(i * g.n / n)}
				entries[i] = vold.Entry{Key: keys[i], Values: []string{httpValue(i)}}
			}
			put := func() { check(g.B, client.Put(ctx, entries...)) }
			g.between(fmt.Sprint("DELETE/", n), n, put, func() { check(g.B, client.Delete(ctx, keys...)) })
			put()
			g.each(fmt.Sprint("PUT/", n), n, put)
			g.each(fmt.Sprint("POST/", n), n, func() { check(g.B, client.Refresh(ctx, keys...)) })
			g.each(fmt.Sprint("GET/", n), n, func() { g.expect(len(must(client.Get(ctx, keys...))), n) })
		}
	})
}
