package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

const pageSize = 20

// Handler returns the service's routes. Its event streams end with ctx.
func (s *Service) Handler(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", endpoint(http.StatusOK, s.health))
	mux.Handle("GET /tenants/{tenant}/members", endpoint(http.StatusOK, s.listMembers))
	mux.Handle("POST /tenants/{tenant}/members", endpoint(http.StatusCreated, s.createMember))
	mux.Handle("GET /tenants/{tenant}/members/{id}", endpoint(http.StatusOK, s.getMember))
	mux.Handle("PUT /tenants/{tenant}/members/{id}", endpoint(http.StatusOK, s.updateMember))
	mux.Handle("DELETE /tenants/{tenant}/members/{id}", endpoint(http.StatusOK, s.deleteMember))
	mux.Handle("GET /tenants/{tenant}/audit", endpoint(http.StatusOK, s.listAudit))
	mux.HandleFunc("GET /tenants/{tenant}/events", endingWith(ctx, s.streamEvents))
	return mux
}

func (s *Service) health(ctx context.Context, _ *http.Request) (string, error) {
	return "ok", s.db.Ping(ctx)
}

// Page is part of a list. Next is the parameter cursor for the rest, or "" at the end.
type Page[T any] struct {
	Items []*T
	Next  string
}

func pageOf[T any](ctx context.Context, r *http.Request, query mapper.Query[T]) (Page[T], error) {
	items, next, err := query.Page(ctx, r.URL.Query().Get("cursor"), pageSize)
	return Page[T]{Items: items, Next: next}, err
}

func (s *Service) listMembers(ctx context.Context, r *http.Request) (Page[Member], error) {
	return pageOf(ctx, r, s.membersOf(r.PathValue("tenant")).Where().OrderBy("Email"))
}

func (s *Service) listAudit(ctx context.Context, r *http.Request) (Page[AuditEntry], error) {
	return pageOf(ctx, r, s.audit.Scope(mapper.Eq("Tenant", r.PathValue("tenant"))).Where().OrderBy("-At"))
}

func (s *Service) getMember(ctx context.Context, r *http.Request) (*Member, error) {
	id, err := memberID(r)
	if err != nil {
		return nil, err
	}
	return s.membersOf(r.PathValue("tenant")).Get(ctx, id)
}

func (s *Service) createMember(ctx context.Context, r *http.Request) (*Member, error) {
	form, err := readForm(r)
	if err != nil {
		return nil, err
	}
	member := &Member{Tenant: r.PathValue("tenant"), Email: form.Email, Name: form.Name}
	return member, s.db.Update(ctx, func(ctx context.Context) error {
		if err := s.membersOf(member.Tenant).Insert(ctx, member); err != nil {
			return err
		}
		return s.enqueue(ctx, &Job{Tenant: member.Tenant, Email: member.Email})
	})
}

func (s *Service) updateMember(ctx context.Context, r *http.Request) (*Member, error) {
	id, err := memberID(r)
	if err != nil {
		return nil, err
	}
	form, err := readForm(r)
	if err != nil {
		return nil, err
	}
	return s.membersOf(r.PathValue("tenant")).Modify(ctx, id, func(m *Member) error {
		if m.Version != form.Version {
			return fmt.Errorf("%w: the member is at version %d", mapper.ErrConflict, m.Version)
		}
		m.Email = form.Email
		m.Name = form.Name
		return nil
	})
}

// deleteMember writes through the wider scope, since no write may move a record out of its own.
func (s *Service) deleteMember(ctx context.Context, r *http.Request) (*Member, error) {
	id, err := memberID(r)
	if err != nil {
		return nil, err
	}
	return s.allMembersOf(r.PathValue("tenant")).Modify(ctx, id, func(m *Member) error {
		if m.DeletedAt != nil {
			return mapper.ErrNotFound
		}
		m.DeletedAt = new(time.Now())
		return nil
	})
}

func memberID(r *http.Request) (int64, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		return 0, mapper.ErrNotFound
	}
	return id, nil
}

// Form is what a client may set. An update must give the version that it has seen.
type Form struct {
	Email, Name string
	Version     int64
}

func readForm(r *http.Request) (Form, error) {
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return Form{}, fmt.Errorf("%w: a body has at most %d bytes", mapper.ErrTooLarge, maxBody)
	}
	var form Form
	if err == nil {
		err = json.Unmarshal(body, &form)
	}
	if err != nil {
		return Form{}, fmt.Errorf("%w body: %w", mapper.ErrInvalid, err)
	}
	return form, nil
}
