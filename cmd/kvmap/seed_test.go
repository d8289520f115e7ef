package main

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"google.golang.org/protobuf/types/known/apipb"

	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

type user struct {
	_        struct{} `kv:"entity=users"`
	ID       int64    `kv:"key,auto"`
	Email    string   `kv:"unique"`
	City     string   `kv:"index"`
	Age      uint8
	SignedUp time.Time
	Tags     []string `kv:"index"`
	TeamID   int      `kv:"ref=teams,ondelete=restrict"`
}

type team struct {
	_       struct{} `kv:"entity=teams,codec=json"`
	ID      int      `kv:"key"`
	Name    string
	Version int `kv:"version"`
}

type badgeKey struct {
	UserID int64 `kv:"ref=users,ondelete=cascade"`
	Name   string
}

type badge struct {
	_   struct{} `kv:"entity=badges"`
	Key badgeKey `kv:"key"`
}

// oddity has the values that a careless export would change.
type oddity struct {
	_       struct{} `kv:"entity=oddities"`
	Key     [16]byte `kv:"key,auto"`
	Big     uint64
	Least   int64
	Floats  []float32
	Text    string
	Bytes   []byte
	List    []int
	Map     map[string]*int
	Any     any
	Addr    netip.Addr
	Raw     json.RawMessage
	At      time.Time
	Expires time.Time `kv:"expires"`
}

func fill[T, K any](db *mapper.DB, records []*T, opts ...mapper.RegisterOption) error {
	c, err := mapper.Register[T, K](context.Background(), db, opts...)
	if err != nil {
		return err
	}
	return c.Put(context.Background(), records...)
}

// storeURL makes a script's path absolute, since seed does not run in its folder.
func storeURL(ts *testscript.TestScript, url string) string {
	if strings.Contains(url, "://") { // a server
		return url
	}
	if scheme, path, found := strings.Cut(url, ":"); found {
		return scheme + ":" + ts.MkAbs(path)
	}
	return ts.MkAbs(url)
}

// seed URL fills a store as an application would.
func seed(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	db, err := mapper.Open(ctx, storeURL(ts, args[0]))
	ts.Check(err)
	limits, err := kv.Open[[]int](ctx, db, "limits")
	ts.Check(err)
	day := func(n int) time.Time { return time.Date(2024, 1, n, 12, 0, 0, 0, time.UTC) }
	ts.Check(errors.Join(
		limits.Set(ctx, "daily", []int{1, 2}),
		fill[team, int](db, []*team{{ID: 1, Name: "red"}, {ID: 2, Name: "\x1b[31mblue\n"}}),
		fill[user, int64](db, []*user{
			{Email: "ada@example.com", City: "Prague", Age: 36, SignedUp: day(1), Tags: []string{"admin", "dev"}, TeamID: 1},
			{Email: "bob@example.com", City: "Brno", Age: 17, SignedUp: day(2), TeamID: 1},
			{Email: "cyd@example.com", City: "Prague", Age: 52, SignedUp: day(3), Tags: []string{}},
		}),
		fill[badge, badgeKey](db, []*badge{{Key: badgeKey{1, "gold"}}}),
		fill[apipb.Method, string](db, []*apipb.Method{{Name: "Get", RequestTypeUrl: "req", ResponseStreaming: true}},
			mapper.Tag("_", "entity=methods"), mapper.Tag("Name", "key"), mapper.Tag("RequestTypeUrl", "index")),
		fill[oddity, [16]byte](db, []*oddity{
			{
				Key: [16]byte{15: 1}, Big: math.MaxUint64, Least: math.MinInt64, Floats: []float32{0.1, float32(math.NaN()), float32(math.Copysign(0, -1))},
				Text: "\xff", Bytes: []byte{}, List: []int{}, Map: map[string]*int{"none": nil}, Any: []any{1.0, 1},
				Addr: netip.IPv6Loopback(), Raw: json.RawMessage(`{"a": 1}`),
				At: time.Date(12000, 1, 1, 0, 0, 0, 1, time.FixedZone("", 3601)), Expires: time.Date(2999, 1, 1, 0, 0, 0, 0, time.FixedZone("", 3600)),
			},
			{Key: [16]byte{15: 2}},
			{Key: [16]byte{15: 3}, Map: map[string]*int{"\xff": new(1)}},
		}),
		db.Close(),
	))
}

// damage URL drops the users' first index, and garbles the record of team 2.
func damage(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	store, err := stores.Open(ctx, storeURL(ts, args[0]), stores.Options{})
	ts.Check(err)
	garbled := stores.Write{Space: "teams", Key: tuple.AppendInt(nil, 2), Value: []byte("not a record")}
	ts.Check(errors.Join(store.DropSpace(ctx, "users$1"), store.Commit(ctx, &stores.Batch{Writes: []stores.Write{garbled}}), store.Close()))
}
