package vold

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kvmap/kvmap/mapper"
)

// Error is a server's answer to a request that failed. A [Client] returns it by
// pointer. After a Status below 500, nothing has changed.
type Error struct {
	Status int `json:"-"`
	// Key is the start of the key at fault, if there is one.
	Key     string `json:"key,omitempty"`
	Message string `json:"error"`
}

func (e *Error) Error() string {
	if e.Key == "" {
		return fmt.Sprintf("vold: status %d: %s", e.Status, printable(e.Message))
	}
	return fmt.Sprintf("vold: status %d: key %s: %s", e.Status, printable(e.Key), printable(e.Message))
}

func refuse(status int, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func tooLarge(format string, args ...any) *Error {
	return refuse(http.StatusRequestEntityTooLarge, format, args...)
}

func unavailable(format string, args ...any) *Error {
	return refuse(http.StatusServiceUnavailable, format, args...)
}

// badRequest turns err into a 400, unless it is an *Error with a status of its
// own. The result names key, unless that is "".
func badRequest(key string, err error) *Error {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		refusal = &Error{Status: http.StatusBadRequest, Message: truncate(err.Error(), 500)}
	}
	if key != "" {
		refusal.Key = printable(truncate(key, 200))
	}
	return refusal
}

// storeFailure tells the client what a failure of the store means for its request.
// The store's own message may name hosts and files, so it goes only to the log.
func storeFailure(err error) *Error {
	switch {
	case errors.Is(err, mapper.ErrUnknownOutcome):
		return unavailable("the store did not confirm the write, which may or may not have happened: send it again")
	case errors.Is(err, mapper.ErrTooLarge):
		return tooLarge("the request is too large for the store, so send fewer keys at once: %v", err)
	case errors.Is(err, mapper.ErrConflict):
		return unavailable("others kept changing these keys, and the request had no effect: send it again")
	case errors.Is(err, context.DeadlineExceeded):
		return unavailable("the store did not answer within %v, and nothing was changed: try again", storeTimeout)
	case errors.Is(err, mapper.ErrUnavailable):
		return unavailable("the store cannot be reached, and nothing was changed: try again")
	}
	return unavailable("the store failed, and nothing was changed: the server's log has the cause")
}

func truncate(text string, maxBytes int) string {
	if len(text) > maxBytes {
		return text[:maxBytes] + "…"
	}
	return text
}

// printable quotes text that a terminal might act on.
func printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	return strconv.Quote(text)
}
