package ui

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"regexp"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/internal/cli/adminclient"
	"github.com/kvmap/kvmap/internal/cli/adminwire"
)

// browserPaths matches all that the page asks for. It has no dot segments, so the
// proxy leads to nothing else on the program's server.
var browserPaths = regexp.MustCompile(`^/(api/[\w-]+|assets(/\w[\w.-]*)+)?$`)

// newProxy passes the browser's requests on to a running program, where queries are next to
// the data. The browser gets only cfg's token, for which the proxy puts in the program's.
func newProxy(ctx context.Context, client *adminclient.Client, cfg admin.Config) (http.Handler, error) {
	opened, err := adminclient.Do(ctx, client, adminwire.Open, adminwire.OpenRequest{})
	if err != nil {
		return nil, err
	}
	if cfg.Writes && !opened.Writes {
		return nil, adminwire.ErrNoWrites
	}
	proxy := &httputil.ReverseProxy{
		Transport:     client.Transport(),
		FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			target := client.URL(r.In.URL.Path)
			target.RawQuery = r.In.URL.RawQuery
			r.Out.URL = target
			r.Out.Host = ""
			r.Out.Header.Del("Cookie") // those of every other server on this machine
			r.Out.Header.Del("Authorization")
			if subtle.ConstantTimeCompare([]byte(r.In.Header.Get("Authorization")), []byte("Bearer "+cfg.Token)) == 1 {
				client.Authorize(r.Out)
			}
			if !cfg.Writes {
				r.Out.Header.Set(adminwire.ReadOnlyHeader, "1")
			}
		},
		ErrorHandler: reportNoAnswer,
		ErrorLog:     slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), // the page reports a stream that breaks
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !browserPaths.MatchString(r.URL.Path) {
			http.NotFound(w, r)
			return
		}
		proxy.ServeHTTP(w, r)
	}), nil
}

// reportNoAnswer answers in the form of the browser's API.
func reportNoAnswer(w http.ResponseWriter, r *http.Request, err error) {
	answer := map[string]string{"kind": "unavailable", "error": "no answer from the program: " + err.Error()}
	if r.Method != http.MethodGet {
		answer["kind"] = "unknown_outcome"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadGateway)
	_ = json.NewEncoder(w).Encode(answer) // fails only if the browser has gone
}
