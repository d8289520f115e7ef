package vold

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

// lifetimeHeader tells a writer how many milliseconds its records live.
const lifetimeHeader = "Vold-Lifetime"

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPut, http.MethodPost, http.MethodDelete}

// Handler serves the directory. It takes the whole of a URL's path for a scope,
// so mount it with [http.StripPrefix] anywhere but at the root.
//
// GET /healthz and GET /metrics, without a query, are its health check and its
// Prometheus metrics. They name no key, so those scopes are free for use.
type Handler struct {
	directory *directory
	gate      *gate
	proxies   trustedProxies
	log       *slog.Logger
	metrics   metrics
	active    atomic.Int64
	memory    atomic.Int64 // the total of the shares
}

// New returns a handler for the directory in db, which stays the caller's to
// close. A store that is not ordered is [mapper.ErrUnsupported].
func New(ctx context.Context, db *mapper.DB, config Config) (*Handler, error) {
	if db == nil {
		return nil, errs.New(mapper.ErrInvalid, "the DB is nil")
	}
	if err := config.check(); err != nil {
		return nil, err
	}
	d, err := openDirectory(ctx, db, cmp.Or(config.Lifetime, DefaultLifetime))
	if err != nil {
		return nil, err
	}
	h := &Handler{directory: d, gate: newGate(config), proxies: slices.Clone(config.TrustedProxies), log: cmp.Or(config.Logger, slog.Default())}
	h.metrics = newMetrics(func() float64 { return float64(h.active.Load()) })
	return h, nil
}

// ServeHTTP implements [http.Handler].
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	status := http.StatusOK
	cause := ""
	if failure := h.route(w, r); failure != nil {
		status = failure.Status
		cause = failure.Message
		f := replyFormat(r)
		f.send(w, status, func(b *bufio.Writer) { f.failure(b, failure) })
	}
	took := time.Since(start)
	h.metrics.observe(r.Method, status, took)
	if h.log.Enabled(r.Context(), slog.LevelDebug) { // without the query, whose values may be secrets
		h.log.DebugContext(r.Context(), "request", "client", r.RemoteAddr, "method", clip(r.Method, 20),
			"path", clip(r.URL.Path, 200), "status", status, "took", took, "cause", cause)
	}
}

// route answers a request, or returns why not.
func (h *Handler) route(w http.ResponseWriter, r *http.Request) *Error {
	refusal := h.gate.admit(r)
	lacksToken := refusal != nil && refusal.Status == http.StatusUnauthorized
	switch {
	case asksFor(r, "/healthz") && (refusal == nil || lacksToken): // probes carry no secrets
		return h.limited(w, r, (*Handler).health)
	case lacksToken:
		w.Header().Set("WWW-Authenticate", "Bearer")
		return refusal
	case refusal != nil:
		return refusal
	case asksFor(r, "/metrics"):
		h.metrics.page.ServeHTTP(w, r)
		return nil
	case !slices.Contains(methods, r.Method):
		allowed := strings.Join(methods, ", ")
		w.Header().Set("Allow", allowed)
		return refuse(http.StatusMethodNotAllowed, "the method is none of %s", allowed)
	}
	return h.limited(w, r, (*Handler).keys)
}

func reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func asksFor(r *http.Request, page string) bool {
	return r.URL.RawQuery == "" && r.URL.Path == page && reads(r) && r.ContentLength == 0
}

func (h *Handler) health(w http.ResponseWriter, r *http.Request) *Error {
	if failure := h.useStore(r, h.directory.probe); failure != nil {
		return failure
	}
	_, _ = io.WriteString(w, "ok\n")
	return nil
}

// limited bounds the requests that can pile up before a slow store.
func (h *Handler) limited(w http.ResponseWriter, r *http.Request, answer func(*Handler, http.ResponseWriter, *http.Request) *Error) *Error {
	defer h.active.Add(-1)
	if h.active.Add(1) > maxActive {
		w.Header().Set("Retry-After", "1")
		return refuse(http.StatusServiceUnavailable, "the server has %d requests under way, and nothing was changed: try again", maxActive)
	}
	return answer(h, w, r)
}

func (h *Handler) keys(w http.ResponseWriter, r *http.Request) *Error {
	q := &request{scope: r.URL.Path, storing: r.Method == http.MethodPut, memory: share{total: &h.memory}}
	defer q.memory.resize(0) //nolint:errcheck // only growth is refused
	if !reads(r) {
		q.source, q.noSource = h.proxies.sourceOf(r)
	}
	if err := q.read(w, r); err != nil {
		return badRequest("", err)
	}
	if reads(r) {
		return h.lookUp(w, r, q)
	}
	return h.write(w, r, q)
}

func (h *Handler) lookUp(w http.ResponseWriter, r *http.Request, q *request) *Error {
	var entries []Entry
	failure := h.useStore(r, func(ctx context.Context) (err error) {
		entries, err = h.directory.lookUp(ctx, q.records, &q.memory)
		return err
	})
	if failure == nil {
		f := replyFormat(r)
		f.send(w, http.StatusOK, func(b *bufio.Writer) { f.entries(b, entries) })
	}
	return failure
}

func (h *Handler) write(w http.ResponseWriter, r *http.Request, q *request) *Error {
	failure := h.useStore(r, func(ctx context.Context) error {
		switch r.Method {
		case http.MethodPut:
			return h.directory.put(ctx, q.records, q.timestamp, &q.memory)
		case http.MethodPost:
			return h.directory.refresh(ctx, q.records, q.timestamp, &q.memory)
		}
		return h.directory.delete(ctx, q.records)
	})
	if failure == nil {
		f := replyFormat(r)
		w.Header().Set(lifetimeHeader, strconv.FormatInt(h.directory.lifetime.Milliseconds(), 10))
		f.send(w, http.StatusOK, func(b *bufio.Writer) { _, _ = b.WriteString(f.done) })
	}
	return failure
}

// useStore bounds the time of a call, and logs a failure that is the server's.
// A client that hangs up does not interrupt it, so a commit is not cut off.
func (h *Handler) useStore(r *http.Request, call func(context.Context) error) *Error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), storeTimeout)
	defer cancel()
	err := call(ctx)
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	failure := storeFailure(err)
	if failure.Status >= http.StatusInternalServerError {
		h.log.ErrorContext(ctx, "the store failed", "method", r.Method, "path", clip(r.URL.Path, 200), "error", err)
	}
	return failure
}
