package api

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kvmap/kvmap/internal/engine/untyped"
)

// response writes lines of JSON. It is safe for concurrent use.
type response struct {
	mu sync.Mutex
	w  http.ResponseWriter
	// started says that the status has been sent.
	started bool
}

func newResponse(w http.ResponseWriter) *response {
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the lines back
	return &response{w: w}
}

// send writes a line at once. The status counts only if the line is the first.
func send[T any](r *response, status int, value T) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // a message may quote anything
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.started {
		r.w.WriteHeader(status)
		r.started = true
	}
	if _, err := r.w.Write(append(line, '\n')); err != nil {
		return err
	}
	err = http.NewResponseController(r.w).Flush()
	if errors.Is(err, http.ErrNotSupported) { // the host's middleware hides it, so lines come late
		return nil
	}
	return err
}

// fail sends an error as the last line.
func (r *response) fail(ctx context.Context, all untyped.Catalog, err error) {
	f := describeError(all, withCause(ctx, err))
	_ = send(r, f.status, f) // the client has left
}

// endpoint writes a whole response, but for an error, which it returns.
type endpoint func(ctx context.Context, r *request, out *response) error

func (s *server) handle(serve endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		out := newResponse(w)
		req, err := newRequest(r)
		if err != nil {
			out.fail(ctx, nil, err)
			return
		}
		if err := serve(ctx, req, out); err != nil {
			out.fail(ctx, req.catalog, err)
		}
	})
}

// reading returns the handler for a read, which reports progress if it is slow.
func reading[T any](s *server, read func(context.Context, *request) (T, error)) http.Handler {
	return s.handle(func(ctx context.Context, r *request, out *response) error {
		ctx, cancel := context.WithTimeoutCause(ctx, maxReadTime, errTooSlow)
		defer cancel()
		var result T
		err := withProgress(ctx, r, out, func(ctx context.Context) (err error) {
			if err := r.loadCatalog(ctx, s.db); err != nil {
				return err
			}
			result, err = read(ctx, r)
			return err
		})
		if err != nil {
			return withCause(ctx, err)
		}
		return send(out, http.StatusOK, result)
	})
}

// repeating runs work, and meanwhile calls tick at intervals, on another goroutine. If tick
// fails, which means that the client has left, it cancels the work.
func repeating(ctx context.Context, interval time.Duration, tick func() error, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var ticking sync.WaitGroup
	defer ticking.Wait()
	defer cancel()
	ticking.Go(func() {
		defer cancel()
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if tick() != nil {
				return
			}
		}
	})
	return work(ctx)
}
