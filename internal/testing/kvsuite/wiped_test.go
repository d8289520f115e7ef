package kvsuite_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/sqlite"
)

func TestLockEndsAtTheFirstRenewalAfterTheStoreIsWiped(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	store := must(stores.Open(ctx, "sqlite:"+filepath.Join(t.TempDir(), "app.db"), stores.Options{}))(t)
	locks := must(kv.OpenLocks(ctx, newDB(t, store), kv.Lease(4*time.Second)))(t)
	lock := must(locks.Lock(ctx, "report"))(t)
	for _, space := range must(store.Spaces(ctx))(t) {
		ok(t, store.DropSpace(ctx, space))
	}
	<-lock.Context().Done()
	if cause := context.Cause(lock.Context()); strings.Contains(cause.Error(), "within its lease") {
		t.Errorf("the holder went on until its lease ran out: %v", cause)
	}
	fails(t, lock.Unlock(), kv.ErrLockLost, "report")
}
