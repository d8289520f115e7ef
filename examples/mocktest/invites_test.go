package mocktest

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// start returns a service on a new mock store, which holds one team.
func start(t *testing.T) (*Service, *mock.Store) {
	t.Helper()
	store := mock.NewStore()
	db, err := mapper.New(t.Context(), store)
	check(t, err, nil)
	t.Cleanup(func() { check(t, db.Close(), nil) })
	teams, err := mapper.Register[Team, string](t.Context(), db)
	check(t, err, nil)
	check(t, teams.Put(t.Context(), &Team{Name: "core", Lead: "Grace"}), nil)
	service, err := NewService(t.Context(), db)
	check(t, err, nil)
	return service, store
}

func check(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func invite(t *testing.T, s *Service, email string) error {
	_, err := s.Invite(t.Context(), email, "core")
	return err
}

func TestListingFetchesAllTeamsAtOnce(t *testing.T) {
	service, store := start(t)
	check(t, invite(t, service, "ada@example.com"), nil)
	check(t, invite(t, service, "bob@example.com"), nil)

	store.ResetCalls()
	open, err := service.Open(t.Context())
	check(t, err, nil)
	if len(open) != 2 || open[1].Team.Lead != "Grace" {
		t.Errorf("got invites %v, want two, with their team", open)
	}
	if calls := store.Calls(); calls.Count(mock.Get) != 1 {
		t.Errorf("got calls %q, want one bulk get", calls)
	}
}

func TestAFailedCommitLeavesNoInvite(t *testing.T) {
	service, store := start(t)
	diskFull := errors.New("disk full")
	store.On(mock.Commit).Fail(diskFull)
	check(t, invite(t, service, "ada@example.com"), diskFull)
	check(t, invite(t, service, "ada@example.com"), nil)
}

func TestALostReplyIsNoFailure(t *testing.T) {
	service, store := start(t)
	store.On(mock.Commit).FailAfter(errors.New("connection reset"))
	check(t, invite(t, service, "ada@example.com"), nil)
	check(t, invite(t, service, "ada@example.com"), mapper.ErrExists)
}

func TestAnInviteLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // a week passes at once
		service, _ := start(t)
		check(t, invite(t, service, "ada@example.com"), nil)
		time.Sleep(Lifetime - time.Second)
		check(t, invite(t, service, "ada@example.com"), mapper.ErrExists)
		time.Sleep(time.Second)
		check(t, invite(t, service, "ada@example.com"), nil)
	})
}
