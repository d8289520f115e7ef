package vold_test

import (
	"errors"
	"net/http"
	"net/netip"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/vold"
)

func behindTrustedProxies(t *testing.T) caller {
	proxies := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("10.0.0.0/8")}
	return newCaller(t, mock.NewStore(), vold.Config{TrustedProxies: proxies})
}

func TestClientsOfATrustedProxyKeepTheirOwnRecords(t *testing.T) {
	c := behindTrustedProxies(t)
	first := c.with("X-Forwarded-For", "192.0.2.1")
	first.send("PUT /?k=a")
	c.with("X-Forwarded-For", "192.0.2.2").send("PUT /?k=b")
	c.finds("/?k", "/:k=a,b")
	first.send("DELETE /?k")
	c.finds("/?k", "/:k=b")
}

func TestSourceIsTheNearestHopThatIsNotTrusted(t *testing.T) {
	c := behindTrustedProxies(t)
	for _, test := range []struct{ header, value, source string }{
		{"X-Forwarded-For", "198.51.100.9, 192.0.2.1, 10.0.0.2", "192.0.2.1"},
		{"X-Forwarded-For", "10.0.0.3,10.0.0.2", "10.0.0.3"},
		{"X-Forwarded-For", "192.0.2.1:4711", "192.0.2.1"},
		{"X-Forwarded-For", "::ffff:192.0.2.1", "192.0.2.1"},
		{"X-Forwarded-For", "2001:DB8::1", "2001:db8::1"},
		{"Forwarded", `for=198.51.100.9, proto=https;For="[2001:db8::1]:4711", for=10.0.0.2`, "2001:db8::1"},
		{"X-Real-IP", "192.0.2.1", "192.0.2.1"},
	} {
		c.with(test.header, test.value).send("PUT /?k=v")
		c.send("DELETE /?" + test.source + "//k")
		c.finds("/?k", "")
	}
}

func TestTrustedProxyMustGiveAnAddress(t *testing.T) {
	c := behindTrustedProxies(t)
	for _, silent := range []caller{c, c.with("X-Forwarded-For", "192.0.2.1, unknown"), c.with("Forwarded", "for=192.0.2.1, proto=http")} {
		silent.refuses("PUT /?k=v", http.StatusBadRequest, "gave no IP address")
	}
	c.at("127.0.0.2").with("X-Forwarded-For", "192.0.2.1").refuses("PUT /?k=v", http.StatusBadRequest, "through a proxy")
	c.at("10.0.0.2").with("X-Forwarded-For", "127.0.0.1").refuses("PUT /?k=v", http.StatusForbidden, "10.0.0.2")
}

func TestInvalidTrustedProxyIsRefused(t *testing.T) {
	_, err := vold.New(t.Context(), newDB(t, mock.NewStore()), vold.Config{TrustedProxies: []netip.Prefix{{}}})
	if !errors.Is(err, mapper.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
