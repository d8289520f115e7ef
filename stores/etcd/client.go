package etcd

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/metadata"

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
		l := &login{request: &pb.AuthenticateRequest{Name: u.User, Password: u.Password}, turn: make(chan struct{}, 1)}
		options = append(options, grpc.WithChainUnaryInterceptor(l.intercept))
	}
	return clientv3.New(clientv3.Config{
		Endpoints: u.Addrs, TLS: u.TLS, Logger: zap.NewNop(), DialOptions: options, MaxUnaryRetries: 3,
		DialKeepAliveTime: connectTimeout, DialKeepAliveTimeout: connectTimeout,
	})
}

// login gives each request a token. The client's own login sends the old token
// along when it asks for a new one, which etcd 3.4 refuses, and then recurses
// without end. A token is old after a restart, or five idle minutes.
type login struct {
	request *pb.AuthenticateRequest
	token   atomic.Pointer[string]
	turn    chan struct{} // held while logging in, which costs the server a bcrypt
}

func (l *login) intercept(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	send := func(token string) error {
		ctx := ctx
		if token != "" {
			ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
		}
		return invoke(ctx, method, request, reply, cc, opts...)
	}
	token := l.token.Load()
	if token != nil {
		if err := send(*token); !loggedOut(rpctypes.Error(err)) {
			return err
		}
	}
	if err := l.replace(ctx, token, cc, invoke); err != nil {
		return err
	}
	return send(*l.token.Load())
}

func loggedOut(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}

// replace logs in, unless another call has replaced the old token meanwhile.
func (l *login) replace(ctx context.Context, old *string, cc *grpc.ClientConn, invoke grpc.UnaryInvoker) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.token.Load() != old {
		return nil
	}
	var reply pb.AuthenticateResponse
	err := invoke(ctx, pb.Auth_Authenticate_FullMethodName, l.request, &reply, cc)
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return err
	}
	l.token.Store(&reply.Token)
	return nil
}
