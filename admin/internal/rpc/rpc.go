// Package rpc answers the command line's calls, which package adminwire defines.
package rpc

import (
	"context"
	"encoding/gob"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

// server has the calls of one DB.
type server struct {
	mapper    *mapper.DB
	db        *core.DB
	writes    bool
	mux       *http.ServeMux
	snapshots snapshots
	uploads   uploads
	// declaring is held by the import that has new entities.
	declaring *semaphore.Weighted
}

// New returns the handler of the paths below [adminwire.Dir]. Its caller checks the token.
func New(db *mapper.DB, writes bool) http.Handler {
	s := &server{mapper: db, db: (*engine.DB)(db).Core(), writes: writes, mux: http.NewServeMux(), declaring: semaphore.NewWeighted(1)}
	handle(s, adminwire.Open, s.open)
	handle(s, adminwire.Renew, s.renew)
	handle(s, adminwire.Release, s.release)
	handle(s, adminwire.Get, s.get)
	handle(s, adminwire.Scan, s.scan)
	handle(s, adminwire.Count, s.count)
	handle(s, adminwire.Spaces, s.spaces)
	handle(s, adminwire.Check, s.check)
	handle(s, adminwire.Integrity, s.integrity)
	handleStream(s, adminwire.Follow, s.follow)
	handle(s, adminwire.Edit, s.edit)
	handle(s, adminwire.SetKey, s.setKey)
	handle(s, adminwire.Reindex, s.reindex)
	handle(s, adminwire.Upload, s.upload)
	handleStream(s, adminwire.Import, s.runImport)
	handle(s, adminwire.StopImport, s.stopImport)
	handle(s, adminwire.Abandon, s.abandon)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		a := newAnswer[adminwire.Nothing](w)
		defer a.close()
		a.end(adminwire.Frame[adminwire.Nothing]{Failure: adminwire.NewFailure(errOtherRelease)})
	})
	return s.mux
}

var errOtherRelease = errs.New(errs.ErrUnsupported, "the program does not know this call: use the kvmap command of the release that it was built with")

// handle registers a call that has one result.
func handle[Request, Result any](s *server, call adminwire.Call[Request, Result], run func(context.Context, Request) (Result, error)) {
	register(s, call, func(ctx context.Context, request Request, _ *answer[Result]) (adminwire.Frame[Result], error) {
		result, err := run(ctx, request)
		return adminwire.Frame[Result]{Result: result, HasResult: true}, err
	})
}

// handleStream registers a call that sends each result as it comes.
func handleStream[Request, Result any](s *server, call adminwire.Call[Request, Result], run func(context.Context, Request, *answer[Result]) error) {
	register(s, call, func(ctx context.Context, request Request, a *answer[Result]) (adminwire.Frame[Result], error) {
		return adminwire.Frame[Result]{}, run(ctx, request, a)
	})
}

func register[Request, Result any](
	s *server, call adminwire.Call[Request, Result], run func(context.Context, Request, *answer[Result]) (adminwire.Frame[Result], error),
) {
	s.mux.HandleFunc("POST "+adminwire.Dir+call.Name, func(w http.ResponseWriter, r *http.Request) {
		request, err := readRequest(s, call, r)
		a := newAnswer[Result](w)
		defer a.close()
		if err != nil {
			a.end(adminwire.Frame[Result]{Failure: adminwire.NewFailure(err)})
			return
		}
		ctx := r.Context()
		if call.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, call.Timeout)
			defer cancel()
		}
		last, err := run(ctx, request, a)
		last.Failure = adminwire.NewFailure(explain(ctx, err))
		a.end(last)
	})
}

// readRequest also refuses a call that cannot run.
func readRequest[Request, Result any](s *server, call adminwire.Call[Request, Result], r *http.Request) (request Request, _ error) {
	if r.Header.Get("Content-Type") != adminwire.ContentType {
		return request, errOtherRelease
	}
	if call.Writes && !s.writes {
		return request, adminwire.ErrNoWrites
	}
	if err := gob.NewDecoder(r.Body).Decode(&request); err != nil {
		return request, errs.New(errs.ErrInvalid, "the program cannot read the request: %w", err)
	}
	return request, explain(r.Context(), s.db.CheckOpen())
}

// explain words an error for the other side, where "closed" and "canceled" would be taken for its own doing.
func explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, errs.ErrUnknownOutcome):
		return err
	case errors.Is(err, errs.ErrClosed):
		return errs.New(errs.ErrUnavailable, "the program is closing its store: %v", err)
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		ended := errs.New(errs.ErrUnavailable, "the program has ended the request: %v", context.Cause(ctx))
		if _, left, found := strings.Cut(err.Error(), "\n"); found { // what an import has left
			return errors.Join(ended, errors.New(left))
		}
		return ended
	}
	return err
}

// answer writes the frames of a call, with heartbeats between them.
type answer[Result any] struct {
	mu        sync.Mutex
	w         http.ResponseWriter
	encoder   *gob.Encoder
	heartbeat *time.Timer
	closed    bool
}

func newAnswer[Result any](w http.ResponseWriter) *answer[Result] {
	w.Header().Set("Content-Type", adminwire.ContentType)
	a := &answer[Result]{w: w, encoder: gob.NewEncoder(w)}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heartbeat = time.AfterFunc(adminwire.Heartbeat, func() {
		_ = a.send(adminwire.Frame[Result]{}) // a client that has gone also cancels the call
	})
	return a
}

// send writes a frame that is not the last.
func (a *answer[Result]) send(frame adminwire.Frame[Result]) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil
	}
	a.heartbeat.Reset(adminwire.Heartbeat)
	if err := a.encoder.Encode(frame); err != nil {
		return err
	}
	return http.NewResponseController(a.w).Flush()
}

func (a *answer[Result]) end(last adminwire.Frame[Result]) {
	a.close()
	last.Last = true
	_ = a.encoder.Encode(last) // fails only if the client has gone
}

// close ends the heartbeats, which must not outlive the handler even if it panics.
func (a *answer[Result]) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.heartbeat.Stop()
}
