package vold_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/vold"
)

func TestMain(m *testing.M) { teststores.Main(m) }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDB(t *testing.T, store stores.Store) *mapper.DB {
	t.Helper()
	db, err := mapper.New(t.Context(), store)
	ok(t, err)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

// caller makes requests of a handler, without a network.
type caller struct {
	*testing.T
	handler *vold.Handler
	from    string
	headers []string
}

func newCaller(t *testing.T, store stores.Store, config vold.Config) caller {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	handler, err := vold.New(t.Context(), newDB(t, store), config)
	ok(t, err)
	return caller{T: t, handler: handler, from: "127.0.0.1"}
}

func onMock(t *testing.T) caller { return newCaller(t, mock.NewStore(), vold.Config{}) }

func onEachStore(t *testing.T, test func(c caller)) {
	t.Helper()
	teststores.Each(t, func(t *testing.T, place *teststores.Place) { test(newCaller(t, place.Open(t), vold.Config{})) })
}

func (c caller) at(address string) caller {
	c.from = address
	return c
}

func (c caller) with(name, value string) caller {
	c.headers = append([]string{name, value}, c.headers...)
	return c
}

func (c caller) inJSON() caller { return c.with("Content-Type", "application/json") }

func (c caller) stamped(millis int) caller { return c.with("TIMESTAMP", fmt.Sprint(millis)) }

// do sends a request such as "PUT /scope?k=v", with a body after a line break.
func (c caller) do(request string) *httptest.ResponseRecorder {
	line, body, _ := strings.Cut(request, "\n")
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequestWithContext(c.Context(), method, "http://localhost:8080"+target, strings.NewReader(body))
	r.RemoteAddr = c.from + ":50000"
	for i := 0; i < len(c.headers); i += 2 {
		r.Header.Add(c.headers[i], c.headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	w := httptest.NewRecorder()
	c.handler.ServeHTTP(w, r)
	return w
}

// send demands that requests succeed, and returns the last one's body.
func (c caller) send(requests ...string) (body string) {
	c.Helper()
	for _, request := range requests {
		w := c.do(request)
		body = strings.TrimSpace(w.Body.String())
		if w.Code != http.StatusOK {
			c.Fatalf("%.200s: status %d: %s", request, w.Code, body)
		}
	}
	return body
}

func (c caller) answers(request, want string) {
	c.Helper()
	if got := c.send(request); got != want {
		c.Errorf("%.200s:\n got %s\nwant %s", request, got, want)
	}
}

func (c caller) refuses(request string, status int, cause string) {
	c.Helper()
	if w := c.do(request); w.Code != status || !strings.Contains(w.Body.String(), cause) {
		c.Errorf("%.200q: got status %d and %.500s, want %d and %q", request, w.Code, w.Body, status, cause)
	}
}

func (c caller) get(target string) (entries []vold.Entry) {
	c.Helper()
	ok(c.T, json.Unmarshal([]byte(c.with("Accept", "application/json").send("GET "+target)), &entries))
	return entries
}

// finds demands entries in the form "/scope/type:name=a,b", with spaces between.
func (c caller) finds(target, want string) {
	c.Helper()
	if got := summary(c.get(target)); got != want {
		c.Errorf("GET %.200s:\n got %q\nwant %q", target, got, want)
	}
}

func summary(entries []vold.Entry) string {
	var lines []string
	for _, e := range entries {
		lines = append(lines, e.Scope+e.Type+":"+e.Name+"="+strings.Join(e.Values, ","))
	}
	return strings.Join(lines, " ")
}

// numbered repeats a format for 0 to n-1.
func numbered(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func javaBody(entries string) string {
	return "\n" + `<org.springframework.util.LinkedMultiValueMap><targetMap class="linked-hash-map">` + entries +
		`</targetMap></org.springframework.util.LinkedMultiValueMap>`
}

func javaEntry(key string, values ...string) string {
	return "<entry><string>" + key + "</string><linked-list><string>" + strings.Join(values, "</string><string>") + "</string></linked-list></entry>"
}
