package etcd

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// longestLeaderPause is the last of the doubling pauses between tries. Together they take a second,
// which is enough for most elections.
const longestLeaderPause = 512 * time.Millisecond

// withLeader calls send with a context that makes a member without a leader refuse the request at
// once, instead of holding it until a timeout. It then sends it again, to the members in turn.
func withLeader[R any](ctx context.Context, send func(context.Context) (R, error)) (R, error) {
	ctx = clientv3.WithRequireLeader(ctx)
	for pause := time.Millisecond; ; pause *= 2 {
		reply, err := send(ctx)
		if !lacksLeader(err) || pause > longestLeaderPause {
			return reply, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return reply, err
		}
	}
}

func lacksLeader(err error) bool { return errors.Is(rpctypes.Error(err), rpctypes.ErrNoLeader) }
