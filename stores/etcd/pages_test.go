package etcd_test

import (
	"context"
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/etcd"
)

func TestScanOfLargeValuesHoldsFewAtOnce(t *testing.T) {
	server := servertest.Shared(t, servertest.Etcd)
	largest := 0
	measure := func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := invoke(ctx, method, request, reply, cc, opts...)
		if txn, ok := reply.(*pb.TxnResponse); ok {
			largest = max(largest, proto.Size(txn))
		}
		return err
	}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{server.Addr}, Username: server.User(), Password: servertest.Password, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(measure)},
	})
	must(t, err)
	defer client.Close()
	store, err := etcd.New(t.Context(), client, etcd.Config{Namespace: "large-values"})
	must(t, err)
	writes := puts(24)
	for i := range writes {
		writes[i].Value = make([]byte, 250<<10)
	}
	for part := range slices.Chunk(writes, 4) {
		must(t, commit(t, store, part...))
	}

	visited := make([]int, 3)
	ranges := []stores.Range{{Space: "a", Limit: 256}, {Space: "a", Limit: 256, Reverse: true}, {Space: "a", Limit: 20}}
	_, err = store.Scan(t.Context(), ranges, func(i int, _ stores.Entry) (bool, error) {
		visited[i]++
		return true, nil
	})
	must(t, err)
	if largest > 2<<20 || !slices.Equal(visited, []int{24, 24, 20}) {
		t.Errorf("visited %v entries, and the largest reply had %d bytes", visited, largest)
	}
}
