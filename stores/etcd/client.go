package etcd

import (
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/kvmap/kvmap/stores/kit/remote"
)

// connectTimeout bounds connecting, and the wait for an answer to a ping.
const connectTimeout = 10 * time.Second

// newClient returns a client that connects on first use.
func newClient(u *remote.URL) (*clientv3.Client, error) {
	// By default gRPC waits up to two minutes before it connects again.
	options := []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
		MinConnectTimeout: connectTimeout,
	})}
	if u.User != "" {
		l := &login{
			request:   &pb.AuthenticateRequest{Name: u.User, Password: u.Password},
			loggingIn: make(chan struct{}, 1),
		}
		options = append(options, grpc.WithChainUnaryInterceptor(l.intercept), grpc.WithChainStreamInterceptor(l.interceptStream))
	}
	return clientv3.New(clientv3.Config{
		Endpoints:            u.Addrs,
		TLS:                  u.TLS,
		Logger:               zap.NewNop(),
		DialOptions:          options,
		MaxUnaryRetries:      3,
		DialKeepAliveTime:    connectTimeout,
		DialKeepAliveTimeout: connectTimeout,
	})
}
