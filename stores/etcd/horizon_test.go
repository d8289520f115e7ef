package etcd_test

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/etcd"
)

// prolonging reads an entry, and returns the commit that keeps it for good.
func prolonging(t *testing.T, store stores.Store, key string) *stores.Batch {
	b := &stores.Batch{Writes: []stores.Write{put(key, 0)}}
	must(t, store.Get(t.Context(), []stores.Key{{Space: "a", Bytes: []byte(key), Stamp: true}}, func(_ int, e stores.Entry) error {
		b.Checks = []stores.Check{{Kind: stores.Unchanged, Space: "a", Key: []byte(key), Stamp: e.Stamp}}
		return nil
	}))
	if b.Checks == nil {
		t.Skip("the machine is so slow that the entry expired before it was read")
	}
	return b
}

func TestLateCommitCannotProlongWhatAnotherTookForExpired(t *testing.T) {
	server := servertest.Shared(t, servertest.Etcd)
	for name, absence := range map[string]func(*testing.T, stores.Store) stores.Check{
		"key": func(*testing.T, stores.Store) stores.Check {
			return stores.Check{Kind: stores.Absent, Space: "a", Key: []byte("index entry")}
		},
		"range": func(t *testing.T, s stores.Store) stores.Check { return covered(t, s, "a") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := servertest.NewProxy(t, server)
			url := proxy.URL()
			late := servertest.Open(t, url, stores.Options{})
			prompt := servertest.Open(t, strings.Replace(url, proxy.Addr, server.Addr, 1), stores.Options{})
			expires := time.Now().Add(time.Second).UnixMilli()
			must(t, commit(t, prompt, put("record", expires), put("index entry", expires)))

			b := prolonging(t, late, "record")
			result := make(chan error, 1)
			proxy.Hang()
			go func() { result <- late.Commit(t.Context(), b) }()
			time.Sleep(time.Until(time.UnixMilli(expires + 1)))
			err := prompt.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{absence(t, prompt)}, Writes: puts(1)})
			proxy.Resume()
			must(t, err)
			if err := <-result; !errors.Is(err, stores.ErrConflict) {
				t.Errorf("got %v, want a conflict", err)
			}
		})
	}
}

func TestClockThatWasAheadIsNamedWithTheWayOut(t *testing.T) {
	const key = "kvmap/ahead/horizon"
	ctx := t.Context()
	client := connect(t, servertest.Shared(t, servertest.Etcd))
	store, err := etcd.New(ctx, client, etcd.Config{Namespace: "ahead"})
	must(t, err)
	defer store.Close()
	expires := time.Now().Add(time.Hour).UnixMilli()
	must(t, commit(t, store, put("record", expires)))
	_, err = client.Put(ctx, key, string(binary.BigEndian.AppendUint64(nil, uint64(expires))))
	must(t, err)

	if err := store.Commit(ctx, prolonging(t, store, "record")); err == nil || !strings.Contains(err.Error(), key) {
		t.Errorf("got %v, want an error that names %s", err, key)
	}
	_, err = client.Delete(ctx, key)
	must(t, err)
	must(t, store.Commit(ctx, prolonging(t, store, "record")))
}
