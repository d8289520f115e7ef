package vold_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/vold"
)

const token = "0123456789abcdef"

// The addresses are only what a request claims: nothing here uses a network.
var office = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}

func TestByDefaultOnlyThisMachineIsServed(t *testing.T) {
	c := onMock(t)
	c.at("[::1]").send("PUT /?k=v")
	for _, request := range []string{"GET /?k", "PUT /?k=w", "GET /metrics", "GET /healthz"} {
		c.at("192.0.2.1").with("X-Forwarded-For", "127.0.0.1").refuses(request, http.StatusForbidden, "192.0.2.1")
	}
	c.finds("/?k", "/:k=v")
}

func TestWithoutATokenAWebPageIsKeptOut(t *testing.T) {
	c := newCaller(t, mock.NewStore(), vold.Config{Hosts: []string{"Vold.Example:8080"}})
	for _, host := range []string{"localhost", "LOCALHOST.:80", "127.0.0.1:8080", "[::1]:8080", "vold.example"} {
		c.with("Host", host).send("PUT /?k=v")
	}
	for _, host := range []string{"page.example", "localhost.page.example", "127.0.0.1.page.example", "0.0.0.0:8080", "192.0.2.9"} {
		c.with("Host", host).refuses("GET /?k", http.StatusMisdirectedRequest, host)
	}
	for _, page := range []caller{c.with("Origin", "http://page.example"), c.with("Origin", "null"), c.with("Origin", "http://localhost:3000"), c.with("Sec-Fetch-Site", "same-site")} {
		for _, method := range []string{"PUT", "POST", "DELETE"} {
			page.refuses(method+" /?k=w", http.StatusForbidden, "another origin")
		}
		if header := page.do("GET /?k").Header(); header.Get("Access-Control-Allow-Origin") != "" || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("a page could read a reply with %v", header)
		}
	}
	c.finds("/?k", "/:k=v")
}

func TestTheAddressThatARequestWasSentToIsAnExpectedHost(t *testing.T) {
	c := newCaller(t, mock.NewStore(), vold.Config{Networks: office})
	ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.9")})
	for host, want := range map[string]int{"192.0.2.9": http.StatusOK, "192.0.2.8": http.StatusMisdirectedRequest} {
		w := httptest.NewRecorder()
		c.handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "http://"+host+"/?k", nil))
		if w.Code != want {
			t.Errorf("%s: status %d, want %d", host, w.Code, want)
		}
	}
	c.refuses("GET /?k", http.StatusForbidden, "127.0.0.1")
}

func TestATokenIsNeededFromEverywhere(t *testing.T) {
	c := newCaller(t, mock.NewStore(), vold.Config{Token: token})
	c.at("198.51.100.1").with("Host", "any.example").with("Authorization", "bearer "+token).send("PUT /?k=v", "GET /metrics")
	for _, header := range []string{"", "Bearer", "Bearer ", token, "Basic " + token, "Bearer " + token[1:], "Bearer " + token + "0"} {
		for _, request := range []string{"GET /?k", "DELETE /?k", "GET /metrics", "GET /healthz?k"} {
			c.with("Authorization", header).refuses(request, http.StatusUnauthorized, "Authorization: Bearer")
		}
	}
	c.answers("GET /healthz", "ok")
}

func TestAnAllowedNetworkStandsInForTheToken(t *testing.T) {
	c := newCaller(t, mock.NewStore(), vold.Config{Token: token, Networks: office}).at("192.0.2.1")
	c.send("PUT /?k=v")
	c.with("Host", "page.example").refuses("GET /?k", http.StatusMisdirectedRequest, "page.example")
	c.with("Origin", "http://page.example").refuses("POST /?k", http.StatusForbidden, "another origin")
	c.at("198.51.100.1").refuses("GET /?k", http.StatusUnauthorized, "token")
}

func TestUnsafeSettingsAreRefusedBeforeListening(t *testing.T) {
	for _, bad := range []struct {
		vold.Config
		addr, cause string
	}{
		{vold.Config{}, ":0", "set a token or the allowed networks"},
		{vold.Config{}, "", "set a token"},
		{vold.Config{Hosts: []string{"vold.example"}}, "0.0.0.0:0", "set a token"},
		{vold.Config{}, "[::]:0", "set a token"},
		{vold.Config{}, "8080", "like 127.0.0.1:8080"},
		{vold.Config{Token: "short"}, "127.0.0.1:0", "16 or more"},
		{vold.Config{Token: token + "\n"}, "127.0.0.1:0", "visible ASCII"},
		{vold.Config{Lifetime: -time.Second}, "127.0.0.1:0", "lifetime"},
		{vold.Config{Networks: []netip.Prefix{{}}}, "127.0.0.1:0", "networks"},
		{vold.Config{Hosts: []string{"*"}}, "127.0.0.1:0", "hosts"},
	} {
		if _, err := bad.Listen(bad.addr); !errors.Is(err, mapper.ErrInvalid) || !strings.Contains(err.Error(), bad.cause) {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
}

func TestHealthAndMetricsLeaveTheirScopesFree(t *testing.T) {
	c := onMock(t)
	c.send("PUT /metrics?k=m", "PUT /healthz"+javaBody(javaEntry("k", "h")))
	c.finds("/metrics?k", "/metrics/:k=m")
	c.finds("/healthz?k", "/healthz/:k=h")
	c.do("MADEUP /?k")
	page := c.send("GET /metrics")
	for _, line := range []string{`_count{code="200",method="PUT"} 2`, `_count{code="405",method="other"} 1`, "vold_requests_active 0", "go_goroutines"} {
		if !strings.Contains(page, line) {
			t.Errorf("the metrics lack %s", line)
		}
	}
}
