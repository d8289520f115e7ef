package etcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// A follower has a gRPC stream of its own on the store's connection, and reads it only when its
// caller wants more. So flow control bounds the memory of a slow one, and it holds up no other.
// The client's Watcher would queue events without limit, and wait without end for a cluster that is down.

const (
	maxFailedWatches = 5
	rewatchPause     = 50 * time.Millisecond
)

// watch delivers the commits from a revision on. It returns nil if the watch ends and another may work.
func (f *follower) watch(ctx context.Context, from int64, began logState) error {
	streamCtx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	stream, err := f.watcher.Watch(streamCtx, unlimitedReply)
	if err != nil {
		return f.watchFailed(ctx, err)
	}
	request := &pb.WatchCreateRequest{StartRevision: from, Fragment: true}
	request.Key, request.RangeEnd = f.keys.bounds(f.log, nil, nil)
	_ = stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}}) // Recv has the cause

	endKey := f.keys.logEnd(f.log)
	var entries []*mvccpb.KeyValue // of the commit whose end has not come yet
	for {
		reply, err := stream.Recv()
		switch {
		case err != nil:
			return f.watchFailed(ctx, err)
		case reply.CompactRevision != 0:
			return rpctypes.ErrCompacted
		case reply.Canceled:
			return f.watchFailed(ctx, errors.New(reply.CancelReason))
		}
		f.failedWatches = 0
		for _, event := range reply.Events {
			isEnd := bytes.Equal(event.Kv.Key, endKey)
			switch {
			case event.Type == mvccpb.DELETE && isEnd: // the log was dropped
				return errGap
			case event.Type == mvccpb.DELETE:
			case isEnd:
				if err := f.deliverCommit(ctx, event.Kv, entries, began); err != nil {
					return err
				}
				entries = nil
			default:
				entries = append(entries, event.Kv)
			}
		}
	}
}

func (f *follower) deliverCommit(ctx context.Context, end *mvccpb.KeyValue, entries []*mvccpb.KeyValue, began logState) error {
	commit, ok := endPosition(end)
	if !ok {
		return damagedLog(f.log)
	}
	if commit.revision > began.revision {
		f.oldest = false
	}
	for _, kv := range entries {
		key, err := f.keyOf(kv)
		if err != nil {
			return err
		}
		if !f.isAhead(kv.ModRevision, key) {
			continue
		}
		if err := f.deliver(ctx, commit, key, kv); err != nil {
			return err
		}
	}
	return nil
}

// watchFailed pauses before the next watch, or gives up if several in a row were not accepted. The
// read before each watch renews the login, and reports a cluster that is down.
func (f *follower) watchFailed(ctx context.Context, err error) error {
	f.failedWatches++
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(rewatchPause):
	}
	if f.failedWatches < maxFailedWatches {
		return nil
	}
	return fmt.Errorf("watch etcd: %w", markUnavailable(ctx, explainError(ctx, err)))
}
