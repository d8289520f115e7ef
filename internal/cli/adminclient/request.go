package adminclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"sync/atomic"
	"time"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// maxSilence is how long to wait for a program that sends not even heartbeats.
const maxSilence = 4 * adminwire.Heartbeat

var errSilent = errs.New(os.ErrDeadlineExceeded, "nothing came for %v", maxSilence)

// exchange is one request with its answer, whose body it reads.
type exchange struct {
	client *Client
	// writes says that the request changes the store.
	writes bool

	ctx     context.Context //nolint:containedctx // it lasts for the one request
	cancel  context.CancelCauseFunc
	silence *time.Timer
	// connected says that the request may have reached the program.
	connected atomic.Bool
	response  *http.Response
}

// newExchange returns one that the caller must close.
func (c *Client) newExchange(ctx context.Context, writes bool) *exchange {
	x := &exchange{client: c, writes: writes}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) }})
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.silence = time.AfterFunc(maxSilence, func() { x.cancel(errSilent) })
	return x
}

// post sends the request, and waits for the start of a successful answer.
func (x *exchange) post(path, contentType string, body []byte) error {
	request, err := http.NewRequestWithContext(x.ctx, http.MethodPost, x.client.URL(path).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	x.client.Authorize(request)
	request.Header.Set("Content-Type", contentType)
	if !x.writes {
		// This sends nothing, and lets the transport repeat a read whose idle connection had been closed.
		request.Header["Idempotency-Key"] = nil
	}
	x.response, err = x.client.transport.RoundTrip(request) //nolint:bodyclose // see close
	if err != nil {
		return x.broken(err)
	}
	if x.response.StatusCode != http.StatusOK {
		return x.refused()
	}
	return nil
}

// Read counts as silence only the time that it waits, so the caller may be as slow as it likes.
func (x *exchange) Read(p []byte) (int, error) {
	x.silence.Reset(maxSilence)
	defer x.silence.Stop()
	return x.response.Body.Read(p)
}

func (x *exchange) close() {
	x.silence.Stop()
	if x.response != nil {
		_ = x.response.Body.Close()
	}
	x.cancel(nil)
}

// broken explains the error of a request that got no answer, or only part of one.
func (x *exchange) broken(err error) error {
	if x.ctx.Err() != nil {
		err = context.Cause(x.ctx)
	}
	switch {
	case x.writes && x.connected.Load():
		return x.unknownOutcome(err.Error())
	case x.ctx.Err() != nil && !errors.Is(err, errSilent):
		return x.ctx.Err()
	case remote.Unreachable(err) || x.connected.Load():
		return errs.New(errs.ErrUnavailable, "no answer from the program at %s: %v", x.client.base, err)
	}
	return fmt.Errorf("cannot talk to the program at %s: %w", x.client.base, err)
}

func (x *exchange) unknownOutcome(cause string) error {
	return errs.New(errs.ErrUnknownOutcome, "the program's answer was lost (%s), so the change may or may not have been made: look before you repeat it", cause)
}

// refusal is how the handler's JSON reports an error.
type refusal struct {
	Error string `json:"error"`
	Kind  string `json:"kind"`
}

func (r refusal) failure() error {
	if r.Kind == "busy" {
		r.Kind = "unavailable"
	}
	return &adminwire.Failure{Text: r.Error, Kinds: []string{r.Kind}}
}

// refused explains a status other than 200, which may be from the handler, a proxy or another server.
func (x *exchange) refused() error {
	const maxRefusal = 64 << 10
	status := x.response.StatusCode
	if status == http.StatusUnauthorized {
		return errs.New(errs.ErrInvalid, "the program at %s refuses the token in $%s", x.client.base, TokenVariable)
	}
	var r refusal
	if json.NewDecoder(io.LimitReader(x, maxRefusal)).Decode(&r) == nil && r.Error != "" && r.Kind != "" {
		return r.failure()
	}
	text := fmt.Sprint(status, " ", http.StatusText(status))
	switch {
	case status >= http.StatusInternalServerError && x.writes:
		return x.unknownOutcome(text)
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return errs.New(errs.ErrUnavailable, "the server at %s answers %s", x.client.base, text)
	case status < http.StatusBadRequest:
		return errs.New(errs.ErrInvalid, "the server at %s answers %s, and the token follows no redirect: give the handler's own URL", x.client.base, text)
	}
	return x.noHandler(text)
}

func (x *exchange) noHandler(answer string) error {
	return errs.New(errs.ErrNotFound, "there is no admin handler of this release at %s, which answers %s: check the URL's port and path", x.client.base, answer)
}
