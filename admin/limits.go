package admin

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/errs"
)

const (
	// maxRequests is how many requests for data may be under way, streams included.
	maxRequests = 64
	// maxBody is the most bytes in a request's body.
	maxBody = 16 << 20
	// maxSilence is the time that a request has to arrive and begin its answer, and then
	// for each further part. So a stream lasts while it has news and the client takes them.
	maxSilence = 30 * time.Second
	// errorGrace is the time in which a request that was ended can still say so.
	errorGrace = 5 * time.Second
)

var errSilent = errs.New(context.DeadlineExceeded, "the request had no answer for %v, which is the limit", maxSilence)

// serveWithLimits holds one request to the limits on size and time. These replace the
// server's own ReadTimeout and WriteTimeout, which would cut a stream short.
func (g *guard) serveWithLimits(next http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	timed := &timedWriter{
		ResponseWriter: w,
		controller:     http.NewResponseController(w),
		silence:        time.AfterFunc(maxSilence, func() { cancel(errSilent) }),
	}
	defer timed.silence.Stop()
	timed.extend()

	// A stream may have no end, so a graceful shutdown must not wait for it.
	shutdown := g.shutdowns.of(r)
	timed.onStream = sync.OnceFunc(func() {
		stop := context.AfterFunc(shutdown, func() { cancel(errShutdown) })
		context.AfterFunc(ctx, func() { stop() })
	})

	r = r.WithContext(ctx)
	if r.ContentLength != 0 {
		// The server lifts this deadline once the body has been read to its end.
		_ = timed.controller.SetReadDeadline(time.Now().Add(maxSilence)) // see extend
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	}
	next.ServeHTTP(timed, r)
}

// timedWriter gives its request more time with each write.
type timedWriter struct {
	http.ResponseWriter
	controller *http.ResponseController
	silence    *time.Timer
	// onStream is called when a part of the answer is sent ahead of the rest.
	onStream func()
}

func (w *timedWriter) extend() {
	w.silence.Reset(maxSilence)
	// This fails below middleware that hides the connection. The server's own timeouts then stay.
	_ = w.controller.SetWriteDeadline(time.Now().Add(maxSilence + errorGrace))
}

func (w *timedWriter) Write(p []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(p)
}

// FlushError is what [http.ResponseController.Flush] calls.
func (w *timedWriter) FlushError() error {
	w.onStream()
	return w.controller.Flush()
}

// Unwrap lets an [http.ResponseController] reach the connection.
func (w *timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
