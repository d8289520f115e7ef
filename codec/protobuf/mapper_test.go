package protobuf_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/kvmap/kvmap/codec/protobuf/internal/oldpb"
	"github.com/kvmap/kvmap/codec/protobuf/internal/testpb"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func open(t *testing.T, store *mock.Store) *mapper.DB {
	db := must(mapper.New(t.Context(), store))
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// register takes fields and their tags in turn.
func register[T, K any](t *testing.T, db *mapper.DB, tags ...string) *mapper.Collection[T, K] {
	t.Helper()
	var opts []mapper.RegisterOption
	for pair := range slices.Chunk(tags, 2) {
		opts = append(opts, mapper.Tag(pair[0], pair[1]))
	}
	c, err := mapper.Register[T, K](t.Context(), db, opts...)
	check(t, err)
	return c
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got %v, want %v", err, kind)
	}
}

func wantStored[T, K any](t *testing.T, c *mapper.Collection[T, K], key K, want *T) {
	t.Helper()
	if got, err := c.Get(t.Context(), key); err != nil || !equal(any(got).(protoadapt.MessageV1), any(want).(protoadapt.MessageV1)) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func eachCodec(t *testing.T, test func(t *testing.T, entity string)) {
	for _, name := range []string{"protobuf", "json", "msgpack"} {
		t.Run(name, func(t *testing.T) { test(t, "entity=things,codec="+name) })
	}
}

func storesRandom[T, K any](t *testing.T, entity string, key func(*T) K) {
	db := must(mapper.Open(t.Context(), "mem:"))
	defer db.Close()
	c := register[T, K](t, db, "_", entity, "Id", "key,auto")
	messages := rapid.Custom(func(t *rapid.T) protoadapt.MessageV1 { return random(t, any(new(T)).(protoadapt.MessageV1)) })
	for seed := range 40 {
		m := any(messages.Example(seed)).(*T)
		reflected := protoadapt.MessageV2Of(any(m).(protoadapt.MessageV1)).ProtoReflect()
		reflected.Clear(reflected.Descriptor().Fields().ByName("id"))
		check(t, c.Put(t.Context(), m))
		wantStored(t, c, key(m), m)
	}
}

func TestStoredMessagesComeBackEqual(t *testing.T) {
	eachCodec(t, func(t *testing.T, entity string) {
		storesRandom(t, entity, (*testpb.Every).GetId)
		storesRandom(t, entity, (*testpb.Classic).GetId)
		storesRandom(t, entity, (*testpb.Opaque).GetId)
		storesRandom(t, entity, (*oldpb.Account).GetId)
	})
}

func TestVersionsAndUniqueFields(t *testing.T) {
	eachCodec(t, func(t *testing.T, entity string) {
		c := register[testpb.Opaque, string](t, open(t, mock.NewStore()), "_", entity, "Id", "key,auto", "Version", "version", "Reset", "unique")
		first := testpb.Opaque_builder{Reset: new("a")}.Build()
		second := testpb.Opaque_builder{Reset: new("a")}.Build()
		check(t, c.Put(t.Context(), first))
		stale := proto.CloneOf(first)
		check(t, c.Put(t.Context(), first))
		wantKind(t, c.Put(t.Context(), stale), mapper.ErrConflict)
		wantKind(t, c.Put(t.Context(), second), mapper.ErrExists)
		if first.GetVersion() != 2 || stale.GetVersion() != 1 || second.HasId() || second.HasVersion() {
			t.Errorf("first %v, stale %v, second %v", first, stale, second)
		}
		wantKind(t, register[testpb.Opaque, string](t, open(t, mock.NewStore()), "_", entity, "Id", "key").Put(t.Context(), second), mapper.ErrInvalid)
	})
}

func TestATimestampCanBeTheExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := register[testpb.Customer, int64](t, open(t, mock.NewStore()), "_", "entity=customers", "Id", "key", "Expires", "expires")
		brief := &testpb.Customer{Id: 1, Expires: timestamppb.New(time.Now().Add(time.Hour))}
		lasting := &testpb.Customer{Id: 2}
		check(t, c.Put(t.Context(), brief, lasting))
		wantStored(t, c, 1, brief)
		time.Sleep(time.Hour)
		_, err := c.Get(t.Context(), 1)
		wantKind(t, err, mapper.ErrNotFound)
		wantStored(t, c, 2, lasting)
	})
}

func TestQueriesAgreeWithAndWithoutIndexes(t *testing.T) {
	at := func(seconds int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: seconds} }
	eachCodec(t, func(t *testing.T, entity string) {
		for _, tag := range []string{"", "index"} {
			c := register[testpb.Customer, int64](t, open(t, mock.NewStore()), "_", entity, "Id", "key",
				"Email", tag, "Joined", tag, "Home.Name", tag, "FriendIds", tag, "Color", tag, "Token", tag, "Age", tag)
			check(t, c.Put(t.Context(),
				&testpb.Customer{Id: 1},
				&testpb.Customer{Id: 2, Joined: at(0), Home: &testpb.Part{}, Token: []byte{}, Age: new(int32(0)), FriendIds: []int64{}},
				&testpb.Customer{
					Id: 3, Email: "a", Joined: at(-5), Home: &testpb.Part{Name: "Prague"}, Token: []byte{1},
					FriendIds: []int64{1, 2}, Color: testpb.Color_COLOR_NEGATIVE,
				}))
			for i, q := range []struct {
				query mapper.Query[testpb.Customer]
				want  []int64
			}{
				{c.Where(mapper.Eq("Email", "")), []int64{1, 2}},
				{c.Where(mapper.Eq("Color", testpb.Color_COLOR_UNSPECIFIED)), []int64{1, 2}},
				{c.Where(mapper.Lt("Color", 0)), []int64{3}},
				{c.Where(mapper.Eq("Token", []byte{})), []int64{1, 2}},
				{c.Where(mapper.Eq("Token", []byte(nil))), []int64{1, 2}},
				{c.Where(mapper.Eq("Age", 0)), []int64{2}},
				{c.Where(mapper.Eq("Age", nil)), []int64{1, 3}},
				{c.Where(mapper.Eq("Home", nil)), []int64{1}},
				{c.Where(mapper.Eq("Home", &testpb.Part{Name: "Prague"})), []int64{3}},
				{c.Where(mapper.Eq("Home.Name", "")), []int64{2}},
				{c.Where(mapper.Prefix("Home.Name", "Pra")), []int64{3}},
				{c.Where(mapper.Contains("FriendIds", 2)), []int64{3}},
				{c.Where(mapper.Eq("FriendIds", nil)), []int64{1, 2}},
				{c.Where(mapper.Lt("Joined", time.Unix(0, 0))), []int64{3}},
				{c.Where(mapper.Eq("Joined", at(0))), []int64{2}},
				{c.Where().OrderBy("-Joined"), []int64{2, 3, 1}},
			} {
				found, err := q.query.List(t.Context())
				if !slices.EqualFunc(found, q.want, func(c *testpb.Customer, id int64) bool { return c.GetId() == id }) {
					t.Errorf("query %d with tag %q: got %v, %v; want %v", i, tag, found, err, q.want)
				}
			}
		}
	})
}

func TestDeletingAMessageUnlinksIt(t *testing.T) {
	eachCodec(t, func(t *testing.T, entity string) {
		const ref = "ref=things,ondelete=unlink"
		c := register[testpb.Customer, int64](t, open(t, mock.NewStore()), "_", entity, "Id", "key", "FriendIds", ref, "SponsorId", ref, "Age", "index")
		check(t, c.Put(t.Context(), &testpb.Customer{Id: 1}, &testpb.Customer{Id: 2, FriendIds: []int64{1}},
			withUnknown(&testpb.Customer{Id: 3, SponsorId: 1, FriendIds: []int64{1, 2, 1}}, "\xa0\x38\x01")))
		wantKind(t, c.Put(t.Context(), &testpb.Customer{Id: 4, SponsorId: 9}), mapper.ErrInvalid)
		check(t, c.Delete(t.Context(), 1))
		wantStored(t, c, 3, withUnknown(&testpb.Customer{Id: 3, FriendIds: []int64{2}}, "\xa0\x38\x01"))
		if n, err := c.Where(mapper.Eq("FriendIds", nil)).Count(t.Context()); n != 1 {
			t.Errorf("%d have no friends, %v", n, err)
		}
	})
}

type team struct {
	_         struct{}                   `kv:"entity=teams"`
	ID        int64                      `kv:"key,auto"`
	LeadID    int64                      `kv:"ref=customers"`
	Lead      *testpb.Customer           `kv:"join=LeadID"`
	Sponsored lazy.Many[testpb.Customer] `kv:"backref=SponsorId"`
}

func TestAStructJoinsToMessages(t *testing.T) {
	db := open(t, mock.NewStore())
	if _, err := mapper.Register[team, int64](t.Context(), db); err == nil {
		t.Error("a join to a message that has no tags yet was accepted")
	}
	register[testpb.Customer, int64](t, db, "_", "entity=customers", "Id", "key,auto", "SponsorId", "ref=teams,index")
	teams := register[team, int64](t, db)
	saved := &team{Lead: &testpb.Customer{Email: "lead"}}
	saved.Sponsored.Set([]*testpb.Customer{{Email: "sponsored"}})
	check(t, teams.Saving("Lead", "Sponsored").Put(t.Context(), saved))

	got := must(teams.With("Lead").Get(t.Context(), saved.ID))
	sponsored := must(got.Sponsored.Get(t.Context()))
	if got.LeadID == 0 || !proto.Equal(got.Lead, saved.Lead) || len(sponsored) != 1 || sponsored[0].GetSponsorId() != saved.ID {
		t.Errorf("got %v, sponsoring %v", got, sponsored)
	}
}

// versions runs an old and a new program on one store.
func versions(t *testing.T, entity string) (*mapper.Collection[testpb.OrderV1, int64], func() *mapper.Collection[testpb.OrderV2, int64]) {
	store := mock.NewStore()
	return register[testpb.OrderV1, int64](t, open(t, store), "_", entity, "Id", "key"), func() *mapper.Collection[testpb.OrderV2, int64] {
		return register[testpb.OrderV2, int64](t, open(t, store.Reopen()), "_", entity, "Id", "key", "Note", "index", "Voucher", "index")
	}
}

func wantCount(t *testing.T, q mapper.Query[testpb.OrderV2], want int) {
	t.Helper()
	if got, err := q.Count(t.Context()); got != want || err != nil {
		t.Errorf("%s: got %d, %v; want %d", q.Explain(), got, err, want)
	}
}

func TestOldAndNewMessagesShareAStore(t *testing.T) {
	eachCodec(t, func(t *testing.T, entity string) {
		older, start := versions(t, entity)
		newer := start()
		want := &testpb.OrderV2{Id: 1, Note: "n", PaidBy: &testpb.OrderV2_Voucher{Voucher: "v"}, Lines: []*testpb.OrderV2_Line{{Sku: "a", Quantity: 2}}}
		check(t, newer.Put(t.Context(), want))

		want.Total = 5
		check(t, older.Put(t.Context(), &testpb.OrderV1{Id: 1, Total: 5, Lines: []*testpb.OrderV1_Line{{Sku: "a"}}}))
		wantStored(t, newer, 1, want)
		wantCount(t, newer.Where(mapper.Eq("Note", "n"), mapper.Eq("Voucher", "v")), 1)

		want.PaidBy = &testpb.OrderV2_Card{Card: "c"}
		want.Lines[0].Sku = "b"
		_, err := older.Modify(t.Context(), 1, func(o *testpb.OrderV1) error {
			o.Payment = &testpb.OrderV1_Card{Card: "c"}
			o.Lines[0].Sku = "b"
			return nil
		})
		check(t, err)
		wantStored(t, newer, 1, want)
		wantCount(t, newer.Where(mapper.Eq("Voucher", "v")), 0)
	})
}

func TestFieldsStoredBeforeTheCatalogKnewThemAreFound(t *testing.T) {
	eachCodec(t, func(t *testing.T, entity string) {
		older, start := versions(t, entity)
		passedOn := new(testpb.OrderV1)
		check(t, wire.Unmarshal(must(wire.Marshal(&testpb.OrderV2{Id: 1, Note: "n"})), passedOn))
		check(t, older.Put(t.Context(), passedOn))
		newer := start()
		wantStored(t, newer, 1, &testpb.OrderV2{Id: 1, Note: "n"})
		wantCount(t, newer.Where(mapper.Eq("Note", "n")), 1)
	})
}

func TestAnOldProgramNeverCutsAWidenedNumber(t *testing.T) {
	eachCodec(t, func(t *testing.T, entity string) {
		older, start := versions(t, entity)
		check(t, start().Put(t.Context(), &testpb.OrderV2{Id: 1, Total: 1<<40 + 5}, &testpb.OrderV2{Id: 2, Total: -5}))
		_, err := older.Get(t.Context(), 1)
		wantKind(t, err, mapper.ErrSchema)
		wantStored(t, older, 2, &testpb.OrderV1{Id: 2, Total: -5})
	})
}
