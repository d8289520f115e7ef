package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/kvmap/kvmap/mapper"
)

// endingWith cancels the requests of a handler when ctx ends. A server that shuts down
// waits for its requests, and a stream would never finish.
func endingWith(ctx context.Context, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		handler(w, r.WithContext(request))
	}
}

// streamEvents sends a tenant's members as the event "list", and then a "put" or a "delete" for each
// change. An event's id is its cursor, which a browser gives back as Last-Event-ID when it reconnects.
func (s *Service) streamEvents(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	members := s.membersOf(r.PathValue("tenant"))
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")

	// An error only ends the stream: after a status other than 200, a browser would not reconnect.
	err := s.stream(ctx, w, members, r.Header.Get("Last-Event-ID"))
	if errors.Is(err, mapper.ErrTooOld) || errors.Is(err, mapper.ErrInvalid) {
		// The empty id makes the client forget its cursor, so it gets a new list when it reconnects.
		err = send(w, "reset", "", "the changes since that event are not known")
	}
	if err != nil && ctx.Err() == nil {
		log.Printf("events: %v", err)
	}
}

func (s *Service) stream(ctx context.Context, w http.ResponseWriter, members *mapper.Collection[Member, int64], cursor string) error {
	if err := http.NewResponseController(w).Flush(); err != nil {
		return err
	}
	if cursor == "" {
		list, position, err := s.listWithPosition(ctx, members)
		if err != nil {
			return err
		}
		if err := send(w, "list", position, list); err != nil {
			return err
		}
		cursor = position
	}
	for change, err := range members.Watch(ctx, cursor) {
		if err != nil {
			return err
		}
		if change.New == nil { // it has left the scope, as a soft delete does
			err = send(w, "delete", change.Cursor, change.Key)
		} else {
			err = send(w, "put", change.Cursor, change.New)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// listWithPosition reads both in one View, so that no change falls between them.
func (s *Service) listWithPosition(ctx context.Context, members *mapper.Collection[Member, int64]) (list []*Member, position string, err error) {
	err = s.db.View(ctx, func(ctx context.Context) error {
		list, err = members.Where().OrderBy("Email").List(ctx)
		if err != nil {
			return err
		}
		position, err = members.Position(ctx)
		return err
	})
	return list, position, err
}

func send[T any](w http.ResponseWriter, event, id string, data T) error {
	text, err := json.Marshal(data)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "event: %s\nid: %s\ndata: %s\n\n", event, id, text); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
