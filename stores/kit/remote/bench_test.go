package remote_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/redis/rueidis"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

// rawGet reads the keys, as the engine names them, with its own client.
type rawGet func(ctx context.Context, keys []string) error

func BenchmarkRedisGet(b *testing.B) {
	server := servertest.Shared(b, servertest.Redis)
	client, err := rueidis.NewClient(rueidis.MustParseURL(server.BaseURL()))
	must(b, err)
	defer client.Close()
	compareGets(b, server, "", func(ctx context.Context, keys []string) error {
		return client.Do(ctx, client.B().Hmget().Key("kvmap:default:values:users").Field(keys...).Build()).Error()
	})
}

func BenchmarkEtcdGet(b *testing.B) {
	server := servertest.Shared(b, servertest.Etcd)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.Addr}, Username: server.User(), Password: servertest.Password})
	must(b, err)
	defer client.Close()
	compareGets(b, server, "kvmap/default/entry/users ", func(ctx context.Context, keys []string) error {
		ops := make([]clientv3.Op, len(keys))
		for i, key := range keys {
			ops[i] = clientv3.OpGet(key)
		}
		op := ops[0]
		if len(ops) > 1 {
			op = clientv3.OpTxn(nil, ops, nil)
		}
		_, err := client.Do(ctx, op)
		return err
	})
}

// compareGets takes turns between the store and the raw client, so that both
// meet the same noise, and reports the ratio of their times.
func compareGets(b *testing.B, server *servertest.Server, prefix string, raw rawGet) {
	store := servertest.Open(b, server.BaseURL(), stores.Options{})
	fill(b, store, 0, 100, 0)
	var keys []stores.Key
	var names []string
	for i := range 100 {
		keys, names = append(keys, stores.Key{Space: "users", Bytes: key(i)}), append(names, prefix+string(key(i)))
	}
	for _, ctx := range []context.Context{context.Background(), b.Context()} {
		for _, n := range []int{1, 100} {
			b.Run(fmt.Sprintf("cancellable=%t/keys=%d", ctx.Done() != nil, n), func(b *testing.B) {
				var ours, theirs float64
				for b.Loop() {
					start := b.Elapsed()
					must(b, store.Get(ctx, keys[:n], func(int, stores.Entry) error { return nil }))
					between := b.Elapsed()
					must(b, raw(ctx, names[:n]))
					ours += float64(between - start)
					theirs += float64(b.Elapsed() - between)
				}
				b.ReportMetric(ours/float64(b.N), "ns/op")
				b.ReportMetric(ours/theirs, "x-raw")
			})
		}
	}
}
