package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// Member is a person in one tenant's list. The store keeps a day of its changes.
type Member struct {
	_         struct{} `kv:"entity=members,changes=24h"`
	ID        int64    `kv:"key,auto"`
	Tenant    string
	Email     string `kv:"fold"`
	Name      string
	Version   int64     `kv:"version"`
	Created   time.Time `kv:"created"`
	Updated   time.Time `kv:"updated"`
	DeletedAt *time.Time
}

// Validate runs before each write. Its error is an ErrConstraint.
func (m *Member) Validate() error {
	if !strings.Contains(m.Email, "@") {
		return errors.New("the email address has no @")
	}
	return nil
}

// AuditEntry says who did what to a member.
type AuditEntry struct {
	_        struct{} `kv:"entity=audit,index=Tenant+-At"`
	ID       int64    `kv:"key,auto"`
	Tenant   string
	MemberID int64
	User     string
	Action   string
	At       time.Time `kv:"created"`
}

// notDeleted holds for the members that have not been soft-deleted.
var notDeleted = mapper.Eq("DeletedAt", nil)

// Service has the collections of all tenants. Handlers reach them only through scopes.
type Service struct {
	db      *mapper.DB
	members *mapper.Collection[Member, int64]
	audit   *mapper.Collection[AuditEntry, int64]
	jobs    *mapper.Collection[Job, int64]
	// wake tells a worker that there is a new job.
	wake chan struct{}
}

// NewService registers the entities and their hooks.
func NewService(ctx context.Context, db *mapper.DB) (*Service, error) {
	// The index is partial, so the address of a deleted member is free again.
	members, err := mapper.Register[Member, int64](ctx, db, mapper.Unique("Tenant+Email", notDeleted))
	if err != nil {
		return nil, err
	}
	audit, err := mapper.Register[AuditEntry, int64](ctx, db)
	if err != nil {
		return nil, err
	}
	jobs, err := mapper.Register[Job, int64](ctx, db)
	if err != nil {
		return nil, err
	}
	s := &Service{db: db, members: members, audit: audit, jobs: jobs, wake: make(chan struct{}, 1)}
	members.OnWrite(s.record)
	return s, nil
}

// allMembersOf includes a tenant's deleted members.
func (s *Service) allMembersOf(tenant string) *mapper.Collection[Member, int64] {
	return s.members.Scope(mapper.Eq("Tenant", tenant))
}

func (s *Service) membersOf(tenant string) *mapper.Collection[Member, int64] {
	return s.allMembersOf(tenant).Scope(notDeleted)
}

// userKey is the key of the user's name in a request's context.
type userKey struct{}

// record runs inside each write of a member, so the two are committed together or not at all.
func (s *Service) record(ctx context.Context, old, next *Member) error {
	member := next
	action := "update"
	switch {
	case old == nil:
		action = "create"
	case next == nil:
		member = old
		action = "purge"
	case next.DeletedAt != nil:
		action = "delete"
	}
	user, _ := ctx.Value(userKey{}).(string)
	return s.audit.Insert(ctx, &AuditEntry{Tenant: member.Tenant, MemberID: member.ID, User: user, Action: action})
}
