package etcd_test

import (
	"errors"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

func TestDeletesWorkAtTheQuotaAndAreNoticed(t *testing.T) {
	server := servertest.New(t, servertest.Etcd, "--quota-backend-bytes", "1000000")
	store := servertest.Open(t, server.URL(), stores.Options{})
	must(t, commit(t, store, puts(128)...))
	must(t, commit(t, store, stores.Write{Space: "b", Key: []byte("k")}))
	large := stores.Write{Space: "large", Key: []byte("k"), Value: make([]byte, 200_000)}
	err := commit(t, store, large)
	for err == nil {
		err = commit(t, store, large)
	}
	if !strings.Contains(err.Error(), "quota") {
		t.Fatal(err)
	}

	nested := clientv3.OpTxn(nil, []clientv3.Op{clientv3.OpPut("probe", "")}, nil)
	if _, err := connect(t, server).Txn(t.Context()).Then(nested).Commit(); errors.Is(err, rpctypes.ErrNoSpace) {
		t.Skip("this etcd refuses every put at its quota, and so a delete's mark")
	}

	deletes := puts(128)
	for i := range deletes {
		deletes[i].Delete = true
	}
	before := []stores.Check{covered(t, store, "a")}
	must(t, commit(t, store, deletes[0]))
	wantError(t, store.Commit(t.Context(), &stores.Batch{Checks: before}), stores.ErrConflict, "check 0")
	must(t, store.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{covered(t, store, "a")}, Writes: deletes[1:2]}))
	must(t, commit(t, store, deletes...))
	must(t, store.DropSpace(t.Context(), "b"))

	mixed := puts(128)
	mixed[0].Delete = true
	if commit(t, store, mixed...) == nil {
		t.Error("a full batch of puts got past the quota")
	}
	if spaces, err := store.Spaces(t.Context()); err != nil || len(spaces) != 1 {
		t.Errorf("got the spaces %v and %v, want only the large one", spaces, err)
	}
}
