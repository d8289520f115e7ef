package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

const (
	requestTimeout = 5 * time.Second
	maxBody        = 4 << 10
)

// endpoint answers with what serve returns, as JSON, or with the status of its error.
func endpoint[T any](status int, serve func(context.Context, *http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		result, err := serve(context.WithValue(ctx, userKey{}, r.Header.Get("X-User")), r)
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(result) // fails only if the client has gone
	}
}

// fail keeps the text of the store's own failures, which may name hosts and files, from the client.
func fail(w http.ResponseWriter, err error) {
	status := statusOf(err)
	if status < http.StatusInternalServerError {
		http.Error(w, err.Error(), status)
		return
	}
	log.Print(err)
	http.Error(w, http.StatusText(status), status)
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, mapper.ErrUnknownOutcome): // the write may have happened, so it is no 503
		return http.StatusInternalServerError
	case errors.Is(err, mapper.ErrUnavailable), errors.Is(err, mapper.ErrSnapshotLost), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	case errors.Is(err, mapper.ErrConstraint): // before ErrInvalid, which it also is
		return http.StatusUnprocessableEntity
	case errors.Is(err, mapper.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, mapper.ErrExists), errors.Is(err, mapper.ErrConflict), errors.Is(err, mapper.ErrReferenced):
		return http.StatusConflict
	case errors.Is(err, mapper.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, mapper.ErrInvalid):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}
