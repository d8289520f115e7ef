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
	access    *accessPolicy
	proxies   trustedProxies
	log       *slog.Logger
	metrics   metrics
	active    atomic.Int64 // requests under way
	memory    atomic.Int64 // the total of their memoryShares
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
	d, err := openDirectory(ctx, db, cmp.Or(config.Lifetime, DefaultLifetime), config.Encrypt)
	if err != nil {
		return nil, err
	}
	h := &Handler{
		directory: d,
		access:    newAccessPolicy(config),
		proxies:   slices.Clone(config.TrustedProxies),
		log:       cmp.Or(config.Logger, slog.Default()),
	}
	active := func() float64 { return float64(h.active.Load()) }
	h.metrics = newMetrics(active, newHealthCollector(d, h.log), config.Metrics)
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
		f.send(w, status, func(b *bufio.Writer) { f.writeFailure(b, failure) })
	}
	took := time.Since(start)
	h.metrics.observe(r.Method, status, took)
	if h.log.Enabled(r.Context(), slog.LevelDebug) {
		// The query is left out, since its values may be secrets.
		h.log.DebugContext(r.Context(), "request", "client", r.RemoteAddr, "method", truncate(r.Method, 20),
			"path", truncate(r.URL.Path, 200), "status", status, "took", took, "cause", cause)
	}
}

// route answers a request, or returns the failure for the caller to send.
func (h *Handler) route(w http.ResponseWriter, r *http.Request) *Error {
	refusal := h.access.admit(r)
	lacksToken := refusal != nil && refusal.Status == http.StatusUnauthorized
	switch {
	case asksForPage(r, "/healthz") && (refusal == nil || lacksToken): // a health check needs no token
		return h.withActiveLimit(w, r, (*Handler).serveHealth)
	case lacksToken:
		w.Header().Set("WWW-Authenticate", "Bearer")
		return refusal
	case refusal != nil:
		return refusal
	case asksForPage(r, "/metrics"):
		h.metrics.page.ServeHTTP(w, r)
		return nil
	case !slices.Contains(methods, r.Method):
		allowed := strings.Join(methods, ", ")
		w.Header().Set("Allow", allowed)
		return refuse(http.StatusMethodNotAllowed, "the method is none of %s", allowed)
	}
	return h.withActiveLimit(w, r, (*Handler).serveKeys)
}

func isRead(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// asksForPage reports whether r is a read of path that names no key. With a key,
// the path would be a scope.
func asksForPage(r *http.Request, path string) bool {
	return r.URL.RawQuery == "" && r.URL.Path == path && isRead(r) && r.ContentLength == 0
}

func (h *Handler) serveHealth(w http.ResponseWriter, r *http.Request) *Error {
	if failure := h.callStore(r, h.directory.probe); failure != nil {
		return failure
	}
	_, _ = io.WriteString(w, "ok\n")
	return nil
}

// withActiveLimit calls serve, unless too many requests are under way. That bounds
// how many can pile up behind a slow store.
func (h *Handler) withActiveLimit(
	w http.ResponseWriter, r *http.Request, serve func(*Handler, http.ResponseWriter, *http.Request) *Error,
) *Error {
	active := h.active.Add(1)
	defer h.active.Add(-1)
	if active > maxActive {
		w.Header().Set("Retry-After", "1")
		return unavailable("the server has %d requests under way, and nothing was changed: try again", maxActive)
	}
	return serve(h, w, r)
}

// serveKeys answers a request that looks up or changes keys.
func (h *Handler) serveKeys(w http.ResponseWriter, r *http.Request) *Error {
	q := &request{scope: r.URL.Path, needsValues: r.Method == http.MethodPut, memory: memoryShare{total: &h.memory}}
	defer q.memory.release()
	if !isRead(r) {
		q.source, q.sourceErr = h.proxies.sourceOf(r)
	}
	if err := q.read(w, r); err != nil {
		return badRequest("", err)
	}
	if isRead(r) {
		return h.lookUp(w, r, q)
	}
	return h.write(w, r, q)
}

func (h *Handler) lookUp(w http.ResponseWriter, r *http.Request, q *request) *Error {
	var entries []Entry
	failure := h.callStore(r, func(ctx context.Context) (err error) {
		entries, err = h.directory.lookUp(ctx, q.records, &q.memory)
		return err
	})
	if failure != nil {
		return failure
	}
	f := replyFormat(r)
	f.send(w, http.StatusOK, func(b *bufio.Writer) { f.writeEntries(b, entries) })
	return nil
}

func (h *Handler) write(w http.ResponseWriter, r *http.Request, q *request) *Error {
	failure := h.callStore(r, func(ctx context.Context) error {
		switch r.Method {
		case http.MethodPut:
			return h.directory.put(ctx, q.records, q.timestamp, &q.memory)
		case http.MethodPost:
			return h.directory.refresh(ctx, q.records, q.timestamp, &q.memory)
		default:
			return h.directory.delete(ctx, q.records)
		}
	})
	if failure != nil {
		return failure
	}
	f := replyFormat(r)
	w.Header().Set(lifetimeHeader, strconv.FormatInt(h.directory.lifetime.Milliseconds(), 10))
	f.send(w, http.StatusOK, func(b *bufio.Writer) { _, _ = b.WriteString(f.acknowledgement) })
	return nil
}

// callStore runs call with a timeout, and turns its error into a reply. A client
// that hangs up does not cancel the call, so that a commit is not cut off.
func (h *Handler) callStore(r *http.Request, call func(context.Context) error) *Error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), storeTimeout)
	defer cancel()
	if err := call(ctx); err != nil {
		return h.failureOf(ctx, r, err)
	}
	return nil
}

// failureOf returns the reply for an error from the directory, and logs the error
// if the server is at fault.
func (h *Handler) failureOf(ctx context.Context, r *http.Request, err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	failure := storeFailure(err)
	if failure.Status >= http.StatusInternalServerError {
		h.log.ErrorContext(ctx, "the store failed", "method", r.Method, "path", truncate(r.URL.Path, 200), "error", err)
	}
	return failure
}
