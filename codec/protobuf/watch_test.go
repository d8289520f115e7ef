package protobuf_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kvmap/kvmap/codec/protobuf/internal/testpb"
	"github.com/kvmap/kvmap/mock"
)

func TestWatchGivesMessages(t *testing.T) {
	for _, codec := range []string{"protobuf", "json", "msgpack"} {
		t.Run(codec, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			customers := register[testpb.Customer, int64](t, open(t, mock.NewStore()), "_", "entity=customers,changes,codec="+codec, "Id", "key")
			states := []*testpb.Customer{nil, {Id: 1, Email: "a", Joined: timestamppb.Now()}, {Id: 1}, nil}
			check(t, customers.Put(ctx, states[1]))
			check(t, customers.Put(ctx, states[2]))
			check(t, customers.Delete(ctx, 1))
			for change, err := range customers.Watch(ctx, "") {
				check(t, err)
				if change.Key != 1 || !proto.Equal(change.Old, states[0]) || !proto.Equal(change.New, states[1]) {
					t.Errorf("got %v to %v, want %v to %v", change.Old, change.New, states[0], states[1])
				}
				states = states[1:]
				if len(states) == 1 {
					break
				}
			}
		})
	}
}
