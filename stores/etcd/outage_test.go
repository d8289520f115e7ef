package etcd_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/etcd"
)

// awaitNoLeader waits until a member has noticed that it has no leader.
func awaitNoLeader(t *testing.T, client *clientv3.Client) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		status, err := client.Status(ctx, client.Endpoints()[0])
		must(t, err)
		if status.Leader == 0 {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func TestMemberWithoutQuorumRefusesForCertain(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	members := servertest.NewEtcdCluster(t, 3).Members
	url := members[0].URL()
	store := servertest.Open(t, url, stores.Options{})
	client := connect(t, members[0])
	borrowed, err := etcd.New(ctx, client, etcd.Config{})
	must(t, err)
	members[1].Kill()
	members[2].Kill()
	awaitNoLeader(t, client)

	calls := map[string]func() error{
		"Commit":              func() error { return commit(t, store, put("k", 0)) },
		"Commit with a lease": func() error { return commit(t, store, put("k", time.Now().Add(time.Hour).UnixMilli())) },
		"Commit after New":    func() error { return commit(t, borrowed, put("k", 0)) },
		"DropSpace":           func() error { return store.DropSpace(ctx, "b") },
		"Count": func() error {
			_, err := store.Count(ctx, stores.Range{Space: "a"})
			return err
		},
		"Open": func() error {
			_, err := stores.Open(ctx, url, stores.Options{})
			return err
		},
	}
	done := make(chan struct{})
	for name, call := range calls {
		go func() {
			if err := call(); !errors.Is(err, stores.ErrUnavailable) || errors.Is(err, stores.ErrUnknownOutcome) || !strings.Contains(err.Error(), "no leader") {
				t.Errorf("%s: got %v, want a definite refusal for want of a leader", name, err)
			}
			done <- struct{}{}
		}()
	}
	for range calls {
		<-done
	}

	must(t, members[1].Restart())
	written, err := store.Count(ctx, stores.Range{Space: "a"})
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); {
		written, err = store.Count(ctx, stores.Range{Space: "a"})
	}
	if err != nil || written != 0 {
		t.Errorf("with a quorum again: got %d entries and %v, want none", written, err)
	}
}

func TestMemberWithoutQuorumIsPassedOver(t *testing.T) {
	t.Parallel()
	cut := servertest.NewEtcdCluster(t, 2).Members
	client := connect(t, cut[0])
	cut[1].Kill()
	awaitNoLeader(t, client)

	// The member that is cut off serves nothing, so its being of another cluster does not show.
	sound := servertest.Shared(t, servertest.Etcd)
	store := servertest.Open(t, strings.Replace(sound.URL(), sound.Addr, cut[0].Addr+","+sound.Addr, 1), stores.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for range 6 {
		must(t, store.Commit(ctx, &stores.Batch{Writes: puts(1)}))
	}
}

func TestWriteThatALeaderTookBeforeLosingQuorumIsUnknownAndATimeout(t *testing.T) {
	t.Parallel()
	cluster := servertest.NewEtcdCluster(t, 2)
	leader, err := cluster.Leader()
	must(t, err)
	store := servertest.Open(t, leader.URL(), stores.Options{})
	for _, member := range cluster.Members {
		if member != leader {
			member.Kill()
		}
	}
	err = commit(t, store, put("k", 0))
	if err != nil && strings.Contains(err.Error(), "no leader") {
		t.Skip("the machine is so slow that the leader stepped down first")
	}
	if !errors.Is(err, stores.ErrUnknownOutcome) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want ErrUnknownOutcome and context.DeadlineExceeded", err)
	}
}

func TestApplicationsClientRenewsItsLogin(t *testing.T) {
	server := servertest.New(t, servertest.Etcd)
	client := connect(t, server)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	store, err := etcd.New(ctx, client, etcd.Config{})
	must(t, err)
	for range 2 {
		// Setting a password ends the user's logins, as five idle minutes do.
		_, err = connect(t, server).UserChangePassword(ctx, server.User(), servertest.Password)
		must(t, err)
		must(t, store.Commit(ctx, &stores.Batch{Writes: puts(1)}))
	}
}
