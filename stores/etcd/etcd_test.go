package etcd_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/etcd"
	"github.com/kvmap/kvmap/stores/storetest"
)

func TestMain(m *testing.M) { servertest.Main(m) }

func TestConformance(t *testing.T) {
	server := servertest.Shared(t, servertest.Etcd)
	storetest.Run(t, func(t *testing.T) stores.Store { return servertest.Open(t, server.URL(), stores.Options{}) })
}

func TestFaults(t *testing.T) { servertest.RunFaults(t, servertest.Etcd) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error that matches %q and says %q", err, kind, text)
	}
}

func connect(t *testing.T, server *servertest.Server) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.Addr}, Username: server.User(), Password: servertest.Password})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func commit(t *testing.T, store stores.Store, writes ...stores.Write) error {
	return store.Commit(t.Context(), &stores.Batch{Writes: writes})
}

func put(key string, expires int64) stores.Write {
	return stores.Write{Space: "a", Key: []byte(key), Expires: expires}
}

func puts(n int) (writes []stores.Write) {
	for i := range n {
		writes = append(writes, put(fmt.Sprint(i), 0))
	}
	return writes
}

func covered(t *testing.T, store stores.Store, space string) stores.Check {
	r := stores.Range{Space: space, Stamp: true}
	scanned, err := store.Scan(t.Context(), []stores.Range{r}, func(int, stores.Entry) (bool, error) { return true, nil })
	must(t, err)
	return r.Covered(scanned[0])
}

func TestFullBatchFitsThoughEachOperationAddsOne(t *testing.T) {
	store := servertest.Open(t, servertest.Shared(t, servertest.Etcd).URL(), stores.Options{})
	for _, checks := range []int{0, 1, 16, 17, 40, 61, 62} {
		var b stores.Batch
		for i := range store.Capabilities().MaxBatchOps {
			if space := fmt.Sprint("s", i); i < checks {
				b.Checks = append(b.Checks, covered(t, store, space))
			} else {
				b.Writes = append(b.Writes, stores.Write{Space: space, Key: []byte("k"), Delete: i%2 == 0, Expires: 1 << 50})
			}
		}
		if err := store.Commit(t.Context(), &b); err != nil {
			t.Errorf("with %d range checks: %v", checks, err)
		}
	}
	if spaces, err := store.Spaces(t.Context()); len(spaces) != 64 {
		t.Errorf("got %d spaces and %v, want 64", len(spaces), err)
	}
}

func TestOldestScanOfASpaceNoticesADelete(t *testing.T) {
	store := servertest.Open(t, servertest.Shared(t, servertest.Etcd).URL(), stores.Options{})
	must(t, commit(t, store, put("k", 0)))
	before := covered(t, store, "a")
	must(t, commit(t, store, stores.Write{Space: "a", Key: []byte("k"), Delete: true}))
	err := store.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{covered(t, store, "a"), before}})
	wantError(t, err, stores.ErrConflict, "check 1")
}

func TestServersLimitsAreNamed(t *testing.T) {
	server := servertest.New(t, servertest.Etcd, "--max-txn-ops", "300", "--max-request-bytes", "100000", "--quota-backend-bytes", "1000000")
	store := servertest.Open(t, server.URL()+"&max_txn_ops=301", stores.Options{})
	must(t, commit(t, store, puts(300)...))
	wantError(t, commit(t, store, puts(301)...), stores.ErrTooLarge, "--max-txn-ops")
	w := put("k", 0)
	for _, size := range []int{200_000, 1 << 20} {
		w.Value = make([]byte, size)
		wantError(t, commit(t, store, w), stores.ErrTooLarge, "--max-request-bytes")
	}
	var err error
	for w.Value = w.Value[:90_000]; err == nil; {
		err = commit(t, store, w)
	}
	wantError(t, err, stores.ErrUnknownOutcome, "--auto-compaction-retention")
}

func TestLeaseRemovesWhatHasExpiredAndNothingElse(t *testing.T) {
	t.Parallel()
	server := servertest.Shared(t, servertest.Etcd)
	client := connect(t, server)
	store, err := etcd.New(t.Context(), client, etcd.Config{Namespace: t.Name()})
	must(t, err)
	soon := time.Now().UnixMilli() + 500
	must(t, commit(t, store, put("brief", soon), put("lasting", soon), put("renewed", soon)))
	must(t, commit(t, store, put("lasting", 0), put("renewed", soon+3_600_000)))
	must(t, store.Close()) // which leaves the client open

	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		left, err := client.Get(t.Context(), "kvmap/"+t.Name()+"/entry/", clientv3.WithPrefix())
		must(t, err)
		if left.Count == 2 && strings.HasSuffix(string(left.Kvs[0].Key), "lasting") {
			return
		}
		if left.Count != 3 || time.Now().After(deadline) {
			t.Fatalf("the server has %v", left.Kvs)
		}
	}
}

func TestRevokedLeaseIsReplaced(t *testing.T) {
	server := servertest.Shared(t, servertest.Etcd)
	client := connect(t, server)
	later := time.Now().Add(time.Hour).UnixMilli()
	store := servertest.Open(t, server.BaseURL()+"?namespace=revoked", stores.Options{})
	must(t, commit(t, store, put("k", later)))
	found, err := client.Get(t.Context(), "kvmap/revoked/entry/a k")
	must(t, err)
	lease := clientv3.LeaseID(found.Kvs[0].Lease)
	if life, err := client.TimeToLive(t.Context(), lease); err != nil || life.GrantedTTL < 3600 || life.GrantedTTL > 3600+3600/16+1 {
		t.Errorf("got %v and %v, want a lease of a little over an hour", life, err)
	}
	_, err = client.Revoke(t.Context(), lease)
	must(t, err)
	must(t, commit(t, store, put("k", later)))
}

func TestUserNeedsRightsToTheNamespaceAlone(t *testing.T) {
	server := servertest.New(t, servertest.Etcd)
	ctx := t.Context()
	client := connect(t, server)
	_, userErr := client.UserAdd(ctx, "app", "pw")
	_, roleErr := client.RoleAdd(ctx, "app")
	_, rightsErr := client.RoleGrantPermission(ctx, "app", "kvmap/app/", "kvmap/app0", clientv3.PermissionType(clientv3.PermReadWrite))
	_, err := client.UserGrantRole(ctx, "app", "app")
	must(t, errors.Join(userErr, roleErr, rightsErr, err))

	url := "etcd://app:pw@" + server.Addr
	store := servertest.Open(t, url+"?namespace=app", stores.Options{})
	must(t, commit(t, store, put("k", time.Now().Add(time.Hour).UnixMilli())))
	_, err = store.Count(ctx, stores.Range{Space: "a", Start: []byte("z"), End: []byte("b")})
	must(t, errors.Join(err, store.DropSpace(ctx, "a")))
	if _, err := stores.Open(ctx, url, stores.Options{}); err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("another namespace: got %v", err)
	}

	_, err = client.AuthDisable(ctx)
	must(t, err)
	for _, url := range []string{url, "etcd://" + server.Addr} {
		must(t, commit(t, servertest.Open(t, url, stores.Options{}), put("k", 0)))
	}
}

func TestOneLiveEndpointIsEnough(t *testing.T) {
	server := servertest.Shared(t, servertest.Etcd)
	down, err := servertest.FreeAddr()
	must(t, err)
	store := servertest.Open(t, strings.Replace(server.URL(), server.Addr, down+","+server.Addr, 1), stores.Options{})
	for range 4 {
		must(t, commit(t, store, put("k", 0)))
	}
}

func TestBadURLNamesTheCause(t *testing.T) {
	for url, want := range map[string]string{
		"etcd://127.0.0.1:1/app":              "no path",
		"etcd://ada@127.0.0.1:1":              "a password",
		"etcd://127.0.0.1:1?max_txn_ops=many": "a number",
		"etcd://127.0.0.1:1?max_txn_ops=12":   "at least 128",
	} {
		_, err := stores.Open(t.Context(), url, stores.Options{})
		wantError(t, err, stores.ErrInvalid, want)
	}
}
