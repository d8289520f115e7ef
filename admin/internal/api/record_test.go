package api

import (
	"math"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestARecordLeadsAlongItsReferencesBothWays(t *testing.T) {
	type review struct {
		_         struct{} `kv:"entity=reviews"`
		ID        int      `kv:"key"`
		AuthorIDs []int64  `kv:"ref=customers"`
	}
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		s := newShop(t, db)
		register[review, int](t, db, &review{ID: 1, AuthorIDs: []int64{3, 99}})
		third := link{Entity: "customers", Key: "3", Label: "Customer 3"}
		equal(t, get[table](s.client, "rows", "entity", "orders").Rows[2].Cells[1].Link, &third)
		links := get[record](s.client, "record", "entity", "reviews", "key", "1").Refs[0].Links
		equal(t, links, []link{third, {Entity: "customers", Key: "99", Missing: true}})

		referrers := get[record](s.client, "record", "entity", "customers", "key", "3").Referrers
		equal(t, referrers, []referrer{
			{Entity: "orders", Field: "CustomerID", Indexed: true, Where: "CustomerID=3"},
			{Entity: "reviews", Field: "AuthorIDs", Where: "AuthorIDs=3"},
		})
		for i, want := range []int{20, 1} {
			equal(t, get[count](s.client, "count", "entity", referrers[i].Entity, "where", referrers[i].Where).Count, want)
		}
	})
}

type keyed[K any] struct {
	_    struct{} `kv:"entity=keyed"`
	ID   K        `kv:"key"`
	Name string
}

type holder[K any] struct {
	_       struct{} `kv:"entity=holders"`
	ID      int      `kv:"key"`
	KeyedID K        `kv:"ref=keyed"`
}

// followKeys goes from a table along a link to each key's record, and back, and then edits and deletes the record.
func followKeys[K any](t *testing.T, keys ...K) {
	db := onStore(t, mock.NewStore())
	targets := register[keyed[K], K](t, db)
	holders := register[holder[K], int](t, db)
	for i, key := range keys {
		check(t, targets.Put(t.Context(), &keyed[K]{ID: key}))
		check(t, holders.Put(t.Context(), &holder[K]{ID: i + 1, KeyedID: key}))
	}
	c := serve(t, db, true)
	for i, r := range get[table](c, "rows", "entity", "holders").Rows {
		rec := get[record](c, "record", "entity", "keyed", "key", r.Cells[1].Link.Key)
		equal(t, get[table](c, "rows", "entity", "holders", "where", rec.Referrers[0].Where).keys(), []string{r.Key})
		rec = result[record](t, c.submit(http.MethodPatch, rec.path(), rec.Revision, "Name", r.Key).last())
		stored, err := targets.Get(t.Context(), keys[i])
		check(t, err)
		equal(t, stored.Name, r.Key)
		result[deleted](t, c.open(http.MethodDelete, rec.path()+"&revision="+rec.Revision, nil).last())
	}
	equal(t, get[count](c, "count", "entity", "keyed").Count, 0)
}

func TestOddKeysSurviveLinksAndEdits(t *testing.T) {
	type pair struct{ A, B string }
	followKeys(t, "a/b", "..", "~x", "null", `"q"`, " a ", "a\r\nb\x00", "\xff\xfe", "x and y=1", "=>", "100%+#&")
	followKeys(t, pair{"a", "b"}, pair{"a,b", "c"}, pair{"a", "b,c"}, pair{"{", ""}, pair{"\xff", ","}, pair{"\xff", "x"})
	followKeys(t, math.MaxInt64, math.MinInt64, int64(1<<53+1))
	followKeys(t, uint64(math.MaxUint64))
	followKeys(t, [16]byte{1}, [16]byte{0xff, 2})
	followKeys(t, [3]byte{0x9e, 0xe9, 0x65}) // "null" in base64
	followKeys(t, time.Date(2024, 2, 3, 4, 5, 6, 7, time.UTC))
}

type sample struct {
	_       struct{} `kv:"entity=samples"`
	ID      int      `kv:"key"`
	Version int      `kv:"version"`
	Name    string
	Big     int64
	Huge    uint64
	Price   decimal.Decimal
	NaN     float64
	Small   float32
	Data    []byte
	Raw     string
	Null    string
	Nil     *string
	At      time.Time
	Addr    netip.Addr
	Numbers []int64
	ByName  map[string]float64
	Odd     map[string]int
	Any     any
}

func TestValuesSurviveDisplayAndEdits(t *testing.T) {
	db := onStore(t, mock.NewStore())
	register[sample, int](t, db, &sample{
		ID: 1, Big: 1<<53 + 1, Huge: math.MaxUint64, Price: decimal.New(1050, -2), NaN: math.NaN(), Small: 0.1,
		Data: []byte{0x9e, 0xe9, 0x65}, Raw: "a\xff", Null: "null", At: time.Date(2024, 2, 3, 4, 5, 6, 7, time.FixedZone("", 3600)),
		Addr: netip.MustParseAddr("::1"), Numbers: []int64{math.MinInt64}, ByName: map[string]float64{"x": math.Inf(1)},
		Odd: map[string]int{"\xff": 1}, Any: int8(3),
	})
	c := serve(t, db, true)
	before := get[record](c, "record", "entity", "samples", "key", "1")
	for name, want := range map[string]string{
		"Big": "9007199254740993", "Huge": "18446744073709551615", "Price": "10.50", "NaN": "NaN", "Data": "null", "Raw": `"a\xff"`,
		"Null": "null", "At": "2024-02-03T04:05:06.000000007+01:00", "Numbers": "[-9223372036854775808]", "Any": "3",
	} {
		equal(t, *before.field(name).Text, want)
	}
	equal(t, before.field("Nil"), recordField{Name: "Nil", Editor: &Editor{Format: asText}})
	equal(t, before.field("Raw").Editor, nil)
	equal(t, before.field("Odd").Editor, nil)

	f := form{Revision: before.Revision}
	for _, field := range before.Fields[2:] {
		if field.Editor != nil {
			f.Fields = append(f.Fields, formField{Name: field.Name, Editor: *field.Editor})
		}
	}
	after := result[record](t, c.send(http.MethodPatch, before.path(), f).last())
	equal(t, after.Fields[2:], before.Fields[2:])
	equal(t, after.Size, before.Size)
	equal(t, *after.field("Version").Text, "2")
}

func TestNothingIsWrittenUnlessAllowed(t *testing.T) {
	store := mock.NewStore()
	db := onStore(t, store)
	fillShop(t, db, 20)
	c := serve(t, db, false)
	rec := get[record](c, "record", "entity", "orders", "key", "1")
	for _, response := range []lines{
		c.submit(http.MethodPost, at("record", "entity", "customers"), "", "Name", "x"),
		c.submit(http.MethodPatch, rec.path(), rec.Revision, "Note", "x"),
		c.open(http.MethodDelete, rec.path()+"&revision="+rec.Revision, nil),
		c.open(http.MethodGet, at("deletion", "entity", "orders", "key", "1"), nil),
	} {
		response.fails("read_only")
		equal(t, response.status, http.StatusForbidden)
	}
	equal(t, get[record](c, "record", "entity", "orders", "key", "1"), rec)
}

func TestCreate(t *testing.T) {
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		s := newShop(t, db)
		create := func(entity string, inputs ...string) lines {
			return s.submit(http.MethodPost, at("record", "entity", entity), "", inputs...)
		}
		rec := result[record](t, create("customers", "Name", ` "Ada" `, "Email", "ada@example.com").last())
		stored, err := s.customers.Where(mapper.Eq("Email", "ada@example.com")).First(t.Context())
		check(t, err)
		equal(t, stored.Name, ` "Ada" `)
		equal(t, rec, get[record](s.client, "record", "entity", "customers", "key", strconv.FormatInt(stored.ID, 10)))

		equal(t, create("customers", "ID", "1").fails("exists").Message, "customers 1: field ID: a record has this key already")
		equal(t, create("customers", "Email", "ada@example.com").fails("exists").Field, "Email")
		equal(t, create("orders", "Items", "1.5").fails("invalid").Field, "Items")
		equal(t, create("orders", "CustomerID", "9999").fails("invalid").Field, "CustomerID")
		create("orders", "Note", strings.Repeat("x", maxBody)).fails("too_large")
		s.open(http.MethodPost, at("record", "entity", "orders"), strings.NewReader(`{"Note":"x"}`)).fails("invalid")
		equal(t, get[count](s.client, "count", "entity", "orders").Count, 100)
	})
}

func TestAConcurrentChangeIsNoticed(t *testing.T) {
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		s := newShop(t, db)
		rec := get[record](s.client, "record", "entity", "orders", "key", "1")
		var winners atomic.Int32
		var editors sync.WaitGroup
		for _, note := range []string{"a", "b", "c", "d"} {
			editors.Go(func() {
				if s.submit(http.MethodPatch, rec.path(), rec.Revision, "Note", note).status == http.StatusOK {
					winners.Add(1)
				}
			})
		}
		editors.Wait()
		equal(t, winners.Load(), 1)

		current := s.open(http.MethodDelete, rec.path()+"&revision="+rec.Revision, nil).fails("changed").Current
		equal(t, *current, get[record](s.client, "record", "entity", "orders", "key", "1"))
		s.submit(http.MethodPatch, rec.path(), "", "Note", "x").fails("invalid")
		s.open(http.MethodDelete, rec.path(), nil).fails("invalid")
		check(t, s.orders.Delete(t.Context(), 1))
		s.submit(http.MethodPatch, rec.path(), current.Revision, "Note", "x").fails("not_found")
	})
}

func TestADeletionSaysWhatItReaches(t *testing.T) {
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		s := newShop(t, db)
		equal(t, get[deletion](s.client, "deletion", "entity", "customers", "key", "1").Reaches, []reach{{Entity: "orders", Deleted: 20}})
		s.getFails("not_found", "deletion", "entity", "customers", "key", "77")
		rec := get[record](s.client, "record", "entity", "customers", "key", "1")
		path := rec.path() + "&revision=" + rec.Revision
		s.open(http.MethodDelete, path, nil).fails("referenced")
		equal(t, get[count](s.client, "count", "entity", "orders").Count, 100)
		result[deleted](t, s.open(http.MethodDelete, path+"&cascade=true", nil).last())
		equal(t, get[count](s.client, "count", "entity", "orders").Count, 80)
	})
}

// The other tests decode with the API's own types, which would hide a wrong name on the wire.
func TestTheWireFormatOfALinkTable(t *testing.T) {
	type pair struct {
		CustomerID int64 `kv:"ref=customers"`
		Topic      string
	}
	type interest struct {
		_        struct{} `kv:"entity=interests"`
		Key      pair     `kv:"key"`
		FriendID *int64   `kv:"ref=customers"`
	}
	s := newShop(t, onStore(t, mock.NewStore()))
	register[interest, pair](t, s.db, &interest{Key: pair{2, "tea"}})
	body := func(endpoint string, params ...string) string {
		return string(s.open(http.MethodGet, at(endpoint, append(params, "entity", "interests")...), nil).last())
	}
	const link = `{"entity":"customers","key":"2","label":"Customer 2"}`
	contains(t, body("rows"), `{"entity":"interests","columns":["Key","Key.CustomerID","FriendID"],"rows":[{"key":"2,tea","cells":[`+
		`{"text":"{\"CustomerID\":2,\"Topic\":\"tea\"}"},{"text":"2","link":`+link+`},{"text":null}]}],"plan":{"text":"`)
	contains(t, body("record", "key", "2,tea"), `{"name":"FriendID","text":null,"input":null,"format":"text"}],"refs":[`+
		`{"field":"Key.CustomerID","entity":"customers","links":[`+link+`],"more":0},`+
		`{"field":"FriendID","entity":"customers","links":[],"more":0}],"referrers":[],"json":"{`)
	contains(t, body("groups", "by", "FriendID"), `"groups":[{"text":null,"count":1,"value":"1","where":["FriendID=null"]}],`+
		`"total":{"groups":1,"count":1,"value":"1"}`)
	equal(t, get[record](s.client, "record", "entity", "customers", "key", "2").Referrers[0],
		referrer{Entity: "interests", Field: "Key.CustomerID", Indexed: true, Where: "Key.CustomerID=2"})
}
