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

// badRequest blames the request for err, and in it a key unless that is "".
func badRequest(key string, err error) *Error {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		refusal = &Error{Status: http.StatusBadRequest, Message: clip(err.Error(), 500)}
	}
	if key != "" {
		refusal.Key = printable(clip(key, 200))
	}
	return refusal
}

// storeFailure says what a failure means for the client. The store's own words,
// which may name hosts and files, are for the log.
func storeFailure(err error) *Error {
	switch {
	case errors.Is(err, mapper.ErrUnknownOutcome):
		return refuse(http.StatusServiceUnavailable, "the store did not confirm the write, which may or may not have happened: send it again")
	case errors.Is(err, mapper.ErrTooLarge):
		return refuse(http.StatusRequestEntityTooLarge, "the request is too large for the store, so send fewer keys at once: %v", err)
	case errors.Is(err, mapper.ErrConflict):
		return refuse(http.StatusServiceUnavailable, "others kept changing these keys, and the request had no effect: send it again")
	case errors.Is(err, context.DeadlineExceeded):
		return refuse(http.StatusServiceUnavailable, "the store did not answer within %v, and nothing was changed: try again", storeTimeout)
	}
	return refuse(http.StatusServiceUnavailable, "the store failed, and nothing was changed: the server's log has the cause")
}

func clip(text string, most int) string {
	if len(text) > most {
		return text[:most] + "…"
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
