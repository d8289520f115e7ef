// Package mocktest is a small service whose unit test runs on the mock store:
// it counts requests, injects faults and lets days pass, with no server or file.
//
//	go test ./examples/mocktest
package mocktest

import (
	"context"
	"errors"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// Team is what people are invited to.
type Team struct {
	_    struct{} `kv:"entity=teams"`
	Name string   `kv:"key"`
	Lead string
}

// Invite lets one person join a team, until it lapses.
type Invite struct {
	_        struct{}  `kv:"entity=invites"`
	ID       string    `kv:"key,auto"`
	Email    string    `kv:"unique"`
	Until    time.Time `kv:"expires"`
	TeamName string    `kv:"ref=teams"`
	Team     *Team     `kv:"join=TeamName"`
}

// Lifetime is how long an invite stays open.
const Lifetime = 7 * 24 * time.Hour

// Service sends and lists invites.
type Service struct {
	invites *mapper.Collection[Invite, string]
}

// NewService returns a Service on any DB: a real one in production, and the mock
// in a test.
func NewService(ctx context.Context, db *mapper.DB) (*Service, error) {
	invites, err := mapper.Register[Invite, string](ctx, db)
	if err != nil {
		return nil, err
	}
	return &Service{invites}, nil
}

// Invite records an invite and returns its ID. A person who has an open one
// already gives mapper.ErrExists.
func (s *Service) Invite(ctx context.Context, email, team string) (id string, err error) {
	invite := &Invite{Email: email, TeamName: team, Until: time.Now().Add(Lifetime)}
	err = s.invites.Insert(ctx, invite)
	if errors.Is(err, mapper.ErrUnknownOutcome) {
		// The store's reply was lost. The key is still in the struct, so look it up to
		// see whether the insert happened.
		if _, getErr := s.invites.Get(ctx, invite.ID); getErr != nil {
			return "", err
		}
		return invite.ID, nil
	}
	if err != nil {
		return "", err
	}
	return invite.ID, nil
}

// Open returns the invites that have not lapsed, each with its team.
func (s *Service) Open(ctx context.Context) ([]*Invite, error) {
	return s.invites.With("Team").Where().List(ctx)
}
