package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/etcd"
)

// contended is a store with a rival that acts before each of its transactions.
type contended struct {
	*testing.T
	store     stores.Store
	rival     *clientv3.Client
	namespace string
	beforeTxn func()
}

// newContended has n keys that begin with "own".
func newContended(t *testing.T, n int) *contended {
	server := servertest.Shared(t, servertest.Etcd)
	_, namespace, _ := strings.Cut(server.URL(), "namespace=")
	c := &contended{T: t, rival: connect(t, server), namespace: namespace}
	intercept := func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if method == pb.KV_Txn_FullMethodName && c.beforeTxn != nil {
			c.beforeTxn()
		}
		return invoke(ctx, method, request, reply, cc, opts...)
	}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{server.Addr}, Username: server.User(), Password: servertest.Password, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(intercept)},
	})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	c.store, err = etcd.New(t.Context(), client, etcd.Config{Namespace: namespace})
	must(t, err)
	var writes []stores.Write
	for i := range n {
		writes = append(writes, put(ownKey(i), 0))
	}
	for part := range slices.Chunk(writes, 128) {
		must(t, commit(t, c.store, part...))
	}
	return c
}

func ownKey(i int) string { return fmt.Sprintf("own%05d", i) }

// rivalPuts and rivalDeletes write the keys that every release of the store writes.
func (c *contended) rivalPuts(key string) {
	_, err := c.rival.Put(c.Context(), "kvmap/"+c.namespace+"/entry/a "+key, "\xfe")
	must(c.T, err)
}

func (c *contended) rivalDeletes(key string) {
	prefix := "kvmap/" + c.namespace
	_, err := c.rival.Txn(c.Context()).Then(clientv3.OpDelete(prefix+"/entry/a "+key), clientv3.OpPut(prefix+"/deleted/a", "")).Commit()
	must(c.T, err)
}

func (c *contended) rivalWritesElsewhere() {
	c.rivalPuts("other")
	c.rivalDeletes("other")
}

func (c *contended) scanOwn() stores.Check {
	r := stores.Range{Space: "a", Start: []byte("own"), End: []byte("owo"), Stamp: true}
	scanned, err := c.store.Scan(c.Context(), []stores.Range{r}, func(int, stores.Entry) (bool, error) { return true, nil })
	must(c.T, err)
	return r.Covered(scanned[0])
}

func (c *contended) commit(check stores.Check, writes ...stores.Write) error {
	return c.store.Commit(c.Context(), &stores.Batch{Checks: []stores.Check{check}, Writes: writes})
}

func TestRangeHoldsBesideCeaselessWritesToOthers(t *testing.T) {
	for _, size := range []int{0, 1, 97, 3000} {
		c := newContended(t, size)
		c.beforeTxn = c.rivalWritesElsewhere
		for _, writes := range [][]stores.Write{nil, puts(127), {put("own", 0), {Space: "a", Key: []byte(ownKey(0)), Delete: true}}} {
			if err := c.commit(c.scanOwn(), writes...); err != nil {
				t.Errorf("%d keys and %d writes: %v", size, len(writes), err)
			}
		}
	}
}

func TestChangeInARangeIsNoticedAtEachStepOfACommit(t *testing.T) {
	const size = 300
	for name, change := range map[string]func(*contended){
		"first deleted": func(c *contended) { c.rivalDeletes(ownKey(0)) },
		"last deleted":  func(c *contended) { c.rivalDeletes(ownKey(size - 1)) },
		"added":         func(c *contended) { c.rivalPuts("own+") },
		"changed":       func(c *contended) { c.rivalPuts(ownKey(7)) },
		"one for another": func(c *contended) {
			c.rivalDeletes(ownKey(150))
			c.rivalPuts("own+")
		},
	} {
		for step := 1; step <= 3; step++ {
			c := newContended(t, size)
			check := c.scanOwn()
			sent := 0
			c.beforeTxn = func() {
				c.rivalWritesElsewhere()
				sent++
				if sent == step {
					change(c)
				}
			}
			err := c.commit(check, stores.Write{Space: "result", Key: []byte("k")})
			c.beforeTxn = nil
			written, countErr := c.store.Count(t.Context(), stores.Range{Space: "result"})
			must(t, countErr)
			if !errors.Is(err, stores.ErrConflict) || written != 0 {
				t.Errorf("%s before request %d: got %v, and %d writes", name, step, err, written)
			}
		}
	}
}

func TestKeyThatOnlyALaterPageSawIsAConflict(t *testing.T) {
	c := newContended(t, 1001)
	pages := 0
	c.beforeTxn = func() {
		pages++
		if pages == 2 {
			c.rivalPuts("ownz")
		}
	}
	check := c.scanOwn()
	c.rivalDeletes("ownz")
	wantError(t, c.commit(check), stores.ErrConflict, "check 0")
}

func TestDeleteIsNoticedAfterACompaction(t *testing.T) {
	c := newContended(t, 2)
	check := c.scanOwn()
	c.rivalDeletes(ownKey(0))
	now, err := c.rival.Get(t.Context(), "any")
	must(t, err)
	_, err = c.rival.Compact(t.Context(), now.Header.Revision)
	must(t, err)
	wantError(t, c.commit(check, put("k", 0)), stores.ErrConflict, "check 0")
}

func TestRangeTooLargeToListHoldsAfterADeleteElsewhere(t *testing.T) {
	c := newContended(t, 0)
	for i := range 400 {
		c.rivalPuts(ownKey(i) + strings.Repeat("x", 4000))
	}
	check := c.scanOwn()
	c.rivalWritesElsewhere()
	must(t, c.commit(check, put("k", 0)))

	c.beforeTxn = c.rivalWritesElsewhere
	wantError(t, c.commit(check, put("k", 0)), stores.ErrConflict, "check 0")
}
