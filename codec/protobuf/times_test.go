package protobuf_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/codec/protobuf/internal/testpb"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestTimestampsTakeCreatedAndUpdated(t *testing.T) {
	for _, codec := range []string{"protobuf", "json", "msgpack"} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			db := open(t, mock.NewStore())
			entity := "entity=customers,codec=" + codec
			check(t, register[testpb.Customer, int64](t, db, "_", entity, "Id", "key").Put(ctx, &testpb.Customer{Id: 9}))
			customers := register[testpb.Customer, int64](t, db, "_", entity, "Id", "key", "Joined", "created", "Expires", "updated,index")
			created := time.Now()
			check(t, customers.Put(ctx, &testpb.Customer{Id: 1}))
			time.Sleep(time.Minute + time.Nanosecond)
			c, older := &testpb.Customer{Id: 1}, &testpb.Customer{Id: 9}
			check(t, customers.Put(ctx, c, older))
			if !c.Joined.AsTime().Equal(created) || !c.Expires.AsTime().Equal(time.Now()) || older.Joined != nil {
				t.Errorf("%s: got %v and %v", codec, c, older)
			}
			wantStored(t, customers, 1, c)
			if n := must(customers.Where(mapper.Gt("Expires", created)).Count(ctx)); n != 2 {
				t.Errorf("%s: the index has %d records, want 2", codec, n)
			}

			refused := errors.New("refused")
			customers.OnWrite(func(_ context.Context, old, next *testpb.Customer) error {
				if !old.Joined.AsTime().Equal(created) || next.Email != "new" {
					t.Errorf("%s: the hook got %v and %v", codec, old, next)
				}
				return refused
			})
			c = &testpb.Customer{Id: 1, Email: "new"}
			wantKind(t, customers.Put(ctx, c), refused)
			if c.Joined != nil || c.Expires != nil {
				t.Errorf("%s: an undone write left %v", codec, c)
			}
		})
	}
}
