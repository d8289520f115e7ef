package adminclient

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
)

// Do makes a call that has one result. A write whose answer is lost is ErrUnknownOutcome, and is never sent again.
func Do[Request, Result any](ctx context.Context, c *Client, call adminwire.Call[Request, Result], request Request) (result Result, err error) {
	err = stream(ctx, c, call, request, func(r Result) bool {
		result = r
		return true
	})
	return result, err
}

// stream makes a call, and passes its results to yield until that returns false.
func stream[Request, Result any](ctx context.Context, c *Client, call adminwire.Call[Request, Result], request Request, yield func(Result) bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(request); err != nil {
		return err
	}
	x := c.newExchange(ctx, call.Writes)
	defer x.close()
	if err := x.post(adminwire.Dir+call.Name, adminwire.ContentType, body.Bytes()); err != nil {
		return err
	}
	if x.response.Header.Get("Content-Type") != adminwire.ContentType {
		return x.noHandler("in another form")
	}
	decoder := gob.NewDecoder(x)
	for {
		var frame adminwire.Frame[Result]
		if err := decoder.Decode(&frame); err != nil {
			return x.broken(err)
		}
		if frame.HasResult && !yield(frame.Result) {
			return nil
		}
		if !frame.Last {
			continue
		}
		_, _ = io.Copy(io.Discard, x) // so that the connection can be used again
		if frame.Failure != nil {
			return frame.Failure
		}
		return nil
	}
}
