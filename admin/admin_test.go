package admin_test

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/mapper"
)

const token = "a-secret-of-some-length"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHandler(t *testing.T) http.Handler {
	t.Helper()
	db, err := mapper.Open(t.Context(), "mem:")
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	handler, err := admin.Handler(db, admin.Config{Token: token})
	check(t, err)
	return handler
}

// answer is a response that has been read.
type answer struct {
	status     int
	header     http.Header
	path, body string
}

// fetch follows redirects. headers has names and values in turn.
func fetch(t *testing.T, method, url string, headers ...string) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return answer{status: response.StatusCode, header: response.Header, path: response.Request.URL.Path, body: string(body)}
}

func TestABadConfigIsRefused(t *testing.T) {
	db, err := mapper.Open(t.Context(), "mem:")
	check(t, err)
	defer db.Close()
	for _, token := range []string{"", "x", "hunter2-1234567", token + "hunter2\n", token + "hunter2 x", token + "hunter2ž"} {
		_, err := admin.Handler(db, admin.Config{Token: token})
		if !errors.Is(err, mapper.ErrInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("token %q: got %v", token, err)
		}
	}
	for _, db := range []*mapper.DB{nil, new(mapper.DB)} {
		if _, err := admin.Handler(db, admin.Config{Token: token}); !errors.Is(err, mapper.ErrInvalid) {
			t.Errorf("no DB: got %v", err)
		}
	}
}

func TestItWorksUnderAnyPrefix(t *testing.T) {
	handler := newHandler(t)
	mounts := map[string]func(prefix string) http.Handler{
		"as it is":       func(string) http.Handler { return handler },
		"stripped":       func(prefix string) http.Handler { return http.StripPrefix(prefix, handler) },
		"with its slash": func(prefix string) http.Handler { return subtree(prefix, http.StripPrefix(prefix+"/", handler)) },
		"in a mux":       func(prefix string) http.Handler { return subtree(prefix, handler) },
	}
	for name, mount := range mounts {
		for _, prefix := range []string{"", "/admin", "/a/b", "/api", "/api/admin", "/assets/rpc/db"} {
			t.Run(name+prefix, func(t *testing.T) {
				server := httptest.NewServer(mount(prefix))
				defer server.Close()
				base := server.URL + prefix
				for _, url := range []string{base, base + "/"} {
					got := fetch(t, http.MethodGet, url, "Accept", "text/html,*/*")
					if cmp.Or(got.path, "/") != prefix+"/" || !strings.Contains(got.body, "<html") {
						t.Errorf("%s: got %+v", url, got)
					}
				}
				if got := fetch(t, http.MethodGet, base+"/assets/main.js"); !strings.Contains(got.header.Get("Content-Type"), "javascript") {
					t.Errorf("the script: got %+v", got)
				}
				if got := fetch(t, http.MethodGet, base+"/api/schema", "Authorization", "Bearer "+token); !strings.Contains(got.body, `"entities"`) {
					t.Errorf("the schema: got %+v", got)
				}
			})
		}
	}
}

func subtree(prefix string, handler http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(prefix+"/", handler)
	return mux
}

func TestDataNeedsTheTokenAndThisSite(t *testing.T) {
	server := httptest.NewServer(newHandler(t))
	defer server.Close()
	for _, c := range []struct {
		name, query string
		headers     []string
		want        int
	}{
		{"no token", "", nil, 401},
		{"an empty token", "", []string{"Authorization", "Bearer "}, 401},
		{"part of the token", "", []string{"Authorization", "Bearer " + token[:4]}, 401},
		{"another scheme", "", []string{"Authorization", "Basic " + token}, 401},
		{"in a cookie", "", []string{"Cookie", "token=" + token}, 401},
		{"in the query", "?token=" + token, nil, 401},
		{"another site", "", []string{"Authorization", "Bearer " + token, "Sec-Fetch-Site", "cross-site"}, 403},
		{"another port", "", []string{"Authorization", "Bearer " + token, "Sec-Fetch-Site", "same-site"}, 403},
	} {
		for _, path := range []string{"/api/schema", "/api/backup", "/rpc/open"} {
			for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodOptions} {
				got := fetch(t, method, server.URL+path+c.query, c.headers...)
				if got.status != c.want || got.header.Get("Access-Control-Allow-Origin") != "" {
					t.Errorf("%s: %s %s: got %+v, want %d", c.name, method, path, got, c.want)
				}
			}
		}
	}
}

func TestEveryAnswerHasTheSecurityHeaders(t *testing.T) {
	server := httptest.NewServer(newHandler(t))
	defer server.Close()
	for _, path := range []string{"/", "/assets/main.js", "/assets/missing.js", "/api/schema"} {
		header := fetch(t, http.MethodGet, server.URL+path).header
		policy := header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") ||
			header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: got %v", path, header)
		}
	}
}
