package etcd_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/etcd"
)

func appendAll(t *testing.T, store stores.Store, log string, expires int64, texts ...string) {
	t.Helper()
	b := &stores.Batch{Writes: []stores.Write{put("k", 0)}}
	for _, text := range texts {
		b.Appends = append(b.Appends, stores.Append{Log: log, Value: []byte(rand.Text()[:stores.LogTagSize] + text), Expires: expires})
	}
	must(t, store.Commit(t.Context(), b))
}

// readLog returns the first n entries from start, or fewer and an error.
func readLog(t *testing.T, store stores.Store, start stores.LogStart, n int) (entries []stores.LogEntry, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for e, err := range stores.FollowLog(ctx, store, start) {
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
		if len(entries) == n {
			break
		}
	}
	return entries, nil
}

func wantLog(t *testing.T, store stores.Store, start stores.LogStart, want ...stores.LogEntry) {
	t.Helper()
	got, err := readLog(t, store, start, len(want))
	must(t, err)
	same := func(a, b stores.LogEntry) bool { return bytes.Equal(a.After, b.After) && bytes.Equal(a.Value, b.Value) }
	if !slices.EqualFunc(got, want, same) {
		t.Errorf("from %+v, the entries or their positions differ from those of a watch", start)
	}
}

func compactAll(t *testing.T, client *clientv3.Client) {
	t.Helper()
	reply, err := client.Put(t.Context(), "elsewhere", "")
	must(t, err)
	_, err = client.Compact(t.Context(), reply.Header.Revision)
	must(t, err)
}

// endLeases removes the entries whose leases were granted for a time within some bounds, as their expiry would.
func endLeases(t *testing.T, client *clientv3.Client, shortest, longest time.Duration) {
	t.Helper()
	all, err := client.Leases(t.Context())
	must(t, err)
	for _, lease := range all.Leases {
		state, err := client.TimeToLive(t.Context(), lease.ID)
		must(t, err)
		if granted := time.Duration(state.GrantedTTL) * time.Second; granted < shortest || granted > longest {
			continue
		}
		_, err = client.Revoke(t.Context(), lease.ID)
		must(t, err)
	}
}

func TestFollowerGoesOnAfterACompaction(t *testing.T) {
	etcd.ListFewEntries(t, 5)
	server := servertest.New(t, servertest.Etcd)
	client := connect(t, server)
	store, err := etcd.New(t.Context(), client, etcd.Config{})
	must(t, err)
	defer func() { must(t, store.Close()) }()
	after := func(d time.Duration) int64 { return time.Now().Add(d).UnixMilli() }
	inAnHour := after(time.Hour)

	t.Run("from every position", func(t *testing.T) {
		for i := range 6 {
			appendAll(t, store, "log", 0, fmt.Sprint(i), "second", "third")
		}
		all, err := readLog(t, store, stores.LogStart{Log: "log"}, 18)
		must(t, err)
		compactAll(t, client)
		wantLog(t, store, stores.LogStart{Log: "log", Oldest: true}, all...)
		for i, e := range all {
			wantLog(t, store, stores.LogStart{Log: "log", After: e.Before}, all[i:]...)
		}

		// As after a restore, the revision has another commit.
		foreign := bytes.Clone(all[5].After)
		foreign[len(foreign)-1]++
		_, err = readLog(t, store, stores.LogStart{Log: "log", After: foreign}, 1)
		wantError(t, err, stores.ErrTooOld, "restored")
	})

	t.Run("with large entries, and then by watching", func(t *testing.T) {
		for range 4 {
			appendAll(t, store, "large", 0, strings.Repeat("x", 900_000))
		}
		compactAll(t, client)
		var sizes []int
		for e, err := range stores.FollowLog(t.Context(), store, stores.LogStart{Log: "large"}) {
			must(t, err)
			sizes = append(sizes, len(e.Value)-stores.LogTagSize)
			if len(sizes) == 4 {
				appendAll(t, store, "large", 0, "new")
			}
			if len(sizes) == 5 {
				break
			}
		}
		if !slices.Equal(sizes, []int{900_000, 900_000, 900_000, 900_000, 3}) {
			t.Errorf("got entries of the sizes %v", sizes)
		}
	})

	t.Run("but not past a gap", func(t *testing.T) {
		for _, expires := range []int64{inAnHour, after(3 * time.Hour), after(10 * time.Hour), 0, 0} {
			appendAll(t, store, "gaps", expires, "a", "b")
		}
		all, err := readLog(t, store, stores.LogStart{Log: "gaps"}, 10)
		must(t, err)
		endLeases(t, client, 0, 2*time.Hour)
		endLeases(t, client, 9*time.Hour, 11*time.Hour)
		compactAll(t, client)
		for i, e := range all[:6] {
			if _, err := readLog(t, store, stores.LogStart{Log: "gaps", After: e.Before}, 10-i); !errors.Is(err, stores.ErrTooOld) {
				t.Errorf("from entry %d: got %v, want ErrTooOld", i, err)
			}
		}
		wantLog(t, store, stores.LogStart{Log: "gaps", After: all[5].After}, all[6:]...)
	})

	t.Run("nor from the oldest past an entry that expired before it", func(t *testing.T) {
		for log, first := range map[string]int64{"shortened": inAnHour, "endless": 0} {
			appendAll(t, store, log, first, "kept")
			appendAll(t, store, log, 1, "expired")
			appendAll(t, store, log, inAnHour, "beyond the gap")
			endLeases(t, client, time.Second, time.Minute)
			compactAll(t, client)
			got, err := readLog(t, store, stores.LogStart{Log: log, Oldest: true}, 2)
			if len(got) != 1 || !errors.Is(err, stores.ErrTooOld) {
				t.Errorf("%s: got %d entries and %v, want one and ErrTooOld", log, len(got), err)
			}
		}
	})

	t.Run("from the oldest that has not expired", func(t *testing.T) {
		appendAll(t, store, "old", inAnHour, "removed")
		endLeases(t, client, 0, 2*time.Hour)
		for range 7 {
			appendAll(t, store, "old", 1, "expired")
		}
		appendAll(t, store, "old", 0, "a", "b")
		compactAll(t, client)
		got, err := readLog(t, store, stores.LogStart{Log: "old", Oldest: true}, 2)
		must(t, err)
		if first := string(got[0].Value[stores.LogTagSize:]); first != "a" {
			t.Errorf("the oldest is %q", first)
		}
		wantLog(t, store, stores.LogStart{Log: "old", After: got[0].Before}, got...)
	})
}
