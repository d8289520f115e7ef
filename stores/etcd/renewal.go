package etcd

import (
	"context"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// wrapAuthMu keeps stores that open at once from racing for a client's Auth.
var wrapAuthMu sync.Mutex

// enableRenewal lets the application's client log in again on etcd 3.4. See [login] for why it
// otherwise cannot. The client's token and retries are private, so this wraps its Auth, which is
// the only way to affect them.
func enableRenewal(ctx context.Context, client *clientv3.Client) {
	if client.Username == "" {
		return
	}
	// Where the version stays unknown, the wrapper does no harm.
	status, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
	if err == nil && !strings.HasPrefix(status.Version, "3.4.") {
		return
	}
	wrapAuthMu.Lock()
	defer wrapAuthMu.Unlock()
	if _, wrapped := client.Auth.(renewingAuth); !wrapped {
		client.Auth = renewingAuth{client.Auth}
	}
}

// renewingAuth is a client's Auth that breaks the recursion of a refused login.
type renewingAuth struct{ clientv3.Auth }

// loginInProgress is the context key that marks a login under way.
type loginInProgress struct{}

// Authenticate is called from within itself when the server refuses a login for
// its old token. ErrAuthNotEnabled then has the client drop that token, and send
// the outer login again.
func (a renewingAuth) Authenticate(ctx context.Context, name, password string) (*clientv3.AuthenticateResponse, error) {
	if ctx.Value(loginInProgress{}) != nil {
		return nil, rpctypes.ErrAuthNotEnabled
	}
	return a.Auth.Authenticate(context.WithValue(ctx, loginInProgress{}, true), name, password)
}
