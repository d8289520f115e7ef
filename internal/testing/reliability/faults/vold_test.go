package faults

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/vold"
)

func TestVolD(t *testing.T) { directory.run(t) }

const lifetime = 3 * time.Hour

// service is a VolD handler, and a client that reaches it without a network.
type service struct {
	db      *mapper.DB
	handler *vold.Handler
	client  *vold.Client
	records *mapper.Collection[announcement, announcementID]
}

// announcement is the handler's record, to see what no reply shows.
type announcement struct {
	_         struct{}       `kv:"entity=vold"`
	ID        announcementID `kv:"key"`
	Values    []string
	Timestamp int64
	Expires   time.Time `kv:"expires"`
}

type announcementID struct{ Scope, Type, Name, Source string }

func startService(ctx context.Context, db *mapper.DB, _ bool) (s *service, err error) {
	s = &service{db: db}
	silent := slog.New(slog.DiscardHandler)
	s.client = &vold.Client{URL: "http://localhost", Source: "web1", Transport: s, Logger: silent}
	s.handler, err = vold.New(ctx, db, vold.Config{Lifetime: lifetime, Logger: silent})
	if err == nil {
		s.records, err = mapper.Register[announcement, announcementID](ctx, db)
	}
	return s, err
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.RemoteAddr, r.RequestURI = "127.0.0.1:1", r.URL.RequestURI()
	if r.Body == nil {
		r.Body = http.NoBody
	}
	reply := httptest.NewRecorder()
	s.handler.ServeHTTP(reply, r)
	return reply.Result(), nil
}

func (s *service) populate(ctx context.Context) error {
	soon := time.Now().Add(time.Hour)
	return s.records.Put(ctx,
		&announcement{ID: announcementID{"/", "", "dns", "web1"}, Values: []string{"ns"}, Expires: soon},
		&announcement{ID: announcementID{"/prod/", "", "shop", "web1"}, Values: []string{"a"}, Expires: soon},
		&announcement{ID: announcementID{"/prod/", "", "shop", "web2"}, Values: []string{"b"}, Expires: soon},
		&announcement{ID: announcementID{"/prod/", "", "site", "web1"}, Values: []string{"c"}, Expires: soon},
		&announcement{ID: announcementID{"/prod/", "", "kept", "web1"}, Values: []string{"d"}, Expires: time.Now().Add(lifetime)})
}

func (s *service) read(ctx context.Context) (state, error) {
	found, err := s.records.Where().List(ctx)
	all := state{}
	for _, a := range found {
		all[fmt.Sprint("vold ", a.ID)] = row{text: fmt.Sprint(a.Values, " for ", hoursLeft(time.Until(a.Expires)))}
	}
	return all, err
}

// send makes a request in VolD's own form.
func (s *service) send(ctx context.Context, method, target string, header http.Header) (any, error) {
	r := httptest.NewRequestWithContext(ctx, method, "http://localhost"+target, nil)
	reply := httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.1:1"
	r.Header = header
	s.handler.ServeHTTP(reply, r)
	if reply.Code != http.StatusOK {
		return nil, told(&vold.Error{Status: reply.Code, Message: reply.Body.String()})
	}
	return reply.Body.String(), nil
}

// told turns a 503, which keeps the store's words to itself, into what it says.
func told(err error) error {
	reply, ok := errors.AsType[*vold.Error](err)
	switch {
	case !ok || reply.Status != http.StatusServiceUnavailable:
	case strings.Contains(reply.Message, "may or may not have happened"):
		return errors.Join(err, mock.ErrInjected, mapper.ErrUnknownOutcome)
	case strings.Contains(reply.Message, "nothing was changed"):
		return errors.Join(err, mock.ErrInjected)
	}
	return err
}

func inProd(name string) vold.Key { return vold.Key{Scope: "/prod/", Name: name} }

var directory = suite[*service]{startService, []operation[*service]{
	{name: "New", spans: true, prepare: unprepared(func(ctx context.Context, s *service) (any, error) {
		_, err := startService(ctx, s.db, false)
		return "started", err
	})},
	{name: "PUT", spans: true, prepare: unprepared(func(ctx context.Context, s *service) (any, error) {
		return nil, told(s.client.Put(ctx, vold.Entry{Key: inProd("shop"), Values: []string{"x"}}, vold.Entry{Key: inProd("mail"), Values: []string{"y"}}))
	})},
	{name: "PUT with a timestamp", spans: true, prepare: unprepared(func(ctx context.Context, s *service) (any, error) {
		return s.send(ctx, http.MethodPut, "/?web1/prod/shop=x&web1/prod/mail=y", http.Header{"Timestamp": {"5"}})
	})},
	{name: "POST", spans: true, prepare: unprepared(func(ctx context.Context, s *service) (any, error) {
		return nil, told(s.client.Refresh(ctx, inProd("shop"), inProd("site")))
	})},
	{name: "DELETE", spans: true, prepare: unprepared(func(ctx context.Context, s *service) (any, error) {
		return nil, told(s.client.Delete(ctx, inProd("shop"), inProd("site")))
	})},
	{name: "GET, from a parent scope too", spans: true, prepare: unprepared(func(ctx context.Context, s *service) (any, error) {
		entries, err := s.client.Get(ctx, inProd("shop"), inProd("dns"))
		return entries, told(err)
	})},
	{name: "GET by a prefix", spans: true, prepare: unprepared(func(ctx context.Context, s *service) (any, error) {
		return s.send(ctx, http.MethodGet, "/prod?s...&d...", http.Header{})
	})},
	{name: "health check", spans: true, prepare: unprepared(func(ctx context.Context, s *service) (any, error) {
		return s.send(ctx, http.MethodGet, "/healthz", http.Header{})
	})},
	{name: "Keep", spans: true, prepare: unprepared(func(ctx context.Context, s *service) (any, error) {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		return nil, told(s.client.Keep(ctx, vold.Entry{Key: inProd("kept"), Values: []string{"d"}}))
	})},
}}
