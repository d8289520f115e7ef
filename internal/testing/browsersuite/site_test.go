package browsersuite

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/mapper"
)

const (
	prefix = "/tools/data/"
	token  = "s3cret+long+token/=="
)

// site is a program that serves admin.Handler. It can delay requests, and drop connections.
type site struct {
	server *httptest.Server
	url    string
	down   atomic.Bool
	held   atomic.Pointer[hold]
}

// hold keeps the requests whose URL has some text from reaching the handler.
type hold struct {
	text      string
	release   chan struct{}
	cancelled atomic.Bool
}

func serve(t *testing.T, db *mapper.DB, writes bool) *site {
	t.Helper()
	handler, err := admin.Handler(db, admin.Config{Token: token, Writes: writes})
	check(t, err)
	s := &site{}
	mux := http.NewServeMux()
	mux.HandleFunc(prefix, func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		if h := s.held.Load(); h != nil && strings.Contains(r.RequestURI, h.text) {
			select {
			case <-h.release:
			case <-r.Context().Done():
				h.cancelled.Store(true)
				return
			}
		}
		handler.ServeHTTP(w, r)
	})
	s.server = httptest.NewServer(mux)
	s.url = s.server.URL + prefix
	t.Cleanup(s.server.Close)
	return s
}

func (s *site) hold(text string) *hold {
	h := &hold{text: text, release: make(chan struct{})}
	s.held.Store(h)
	return h
}

func (s *site) disconnect() {
	s.down.Store(true)
	s.server.CloseClientConnections()
}

func (s *site) reconnect() {
	s.down.Store(false)
}
