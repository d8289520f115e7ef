package vold_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/vold"
)

func TestWriteThroughAProxyMustNameItsSource(t *testing.T) {
	for header, value := range map[string]string{
		"X-Forwarded-For":   "192.0.2.1",
		"Forwarded":         "for=192.0.2.1",
		"X-Real-Ip":         "192.0.2.1",
		"Via":               "1.1 proxy",
		"X-Forwarded-Host":  "vold.example.com",
		"X-Forwarded-Proto": "https",
	} {
		direct := onMock(t)
		direct.send("PUT /?k=direct")
		proxied := direct.with(header, value)
		for _, request := range []string{"PUT /?k=v", "POST /?k", "DELETE /?k", "PUT /?a//other=v&k=v", "PUT /" + javaBody(javaEntry("k", "v"))} {
			proxied.refuses(request, http.StatusBadRequest, "through a proxy (it has the header "+header)
		}
		proxied.inJSON().refuses("PUT /\n"+`[{"name":"k","values":["v"]}]`, http.StatusBadRequest, "--trust-proxy")
		proxied.send("PUT /?a//k=named", "POST /?a//k", "DELETE /?b//k")
		proxied.finds("/?k&other", "/:k=direct,named")
	}
}

func TestClientWithoutASourceIsToldOfTheProxy(t *testing.T) {
	server := httptest.NewServer(onMock(t).handler)
	defer server.Close()
	target, err := url.Parse(server.URL)
	ok(t, err)
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(target))
	defer proxy.Close()

	client := vold.Client{URL: proxy.URL}
	entry := vold.Entry{Key: vold.Key{Name: "k"}, Values: []string{"v"}}
	if err := client.Put(t.Context(), entry); err == nil || !strings.Contains(err.Error(), "through a proxy") {
		t.Errorf("got %v, want a refusal that names the proxy", err)
	}
	client.Source = "web1"
	ok(t, client.Put(t.Context(), entry))
}
