package etcd

import (
	"context"
	"errors"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// login adds a token to each request, and gets a new one when the server rejects it, as happens
// after a restart or five idle minutes. It replaces the client's own login, which sends the old
// token along when it asks for a new one. etcd 3.4 refuses that, and the client then recurses
// without end.
type login struct {
	request   *pb.AuthenticateRequest
	token     atomic.Pointer[string]
	loggingIn chan struct{} // held while logging in, which costs the server a bcrypt
}

// intercept is a [grpc.UnaryClientInterceptor].
func (l *login) intercept(
	ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	send := func(token string) error {
		return invoke(withToken(ctx, token), method, request, reply, cc, opts...)
	}
	token := l.token.Load()
	if token != nil {
		if err := send(*token); !isTokenRejected(rpctypes.Error(err)) {
			return err
		}
	}
	token, err := l.replace(ctx, token, cc, invoke)
	if err != nil {
		return err
	}
	return send(*token)
}

// interceptStream is a [grpc.StreamClientInterceptor]. It relies on a request just before the
// stream to have renewed the token.
func (l *login) interceptStream(
	ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption,
) (grpc.ClientStream, error) {
	token := l.token.Load()
	if token != nil {
		ctx = withToken(ctx, *token)
	}
	stream, err := open(ctx, desc, cc, method, opts...)
	if err != nil {
		return nil, err
	}
	return &loggedInStream{ClientStream: stream, login: l, token: token}, nil
}

// loggedInStream drops a token that a watch rejects, so that the next request logs in. A member
// that has restarted rejects tokens that the others still accept.
type loggedInStream struct {
	grpc.ClientStream
	login *login
	token *string
}

func (s *loggedInStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	reply, isWatch := message.(*pb.WatchResponse)
	if isWatch && reply.CancelReason == rpctypes.ErrGRPCInvalidAuthToken.Error() {
		s.login.token.CompareAndSwap(s.token, nil)
	}
	return err
}

// withToken adds a token to a request, unless it is empty because the cluster has no logins.
func withToken(ctx context.Context, token string) context.Context {
	if token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
}

func isTokenRejected(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) ||
		errors.Is(err, rpctypes.ErrUserEmpty)
}

// replace returns a new token. It logs in, unless another call has replaced the old token meanwhile.
func (l *login) replace(ctx context.Context, old *string, cc *grpc.ClientConn, invoke grpc.UnaryInvoker) (*string, error) {
	select {
	case l.loggingIn <- struct{}{}:
		defer func() { <-l.loggingIn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if token := l.token.Load(); token != nil && token != old {
		return token, nil
	}
	var reply pb.AuthenticateResponse
	err := invoke(ctx, pb.Auth_Authenticate_FullMethodName, l.request, &reply, cc)
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return nil, err
	}
	l.token.Store(&reply.Token)
	return &reply.Token, nil
}
