package structs_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"testing"
	"time"

	"cloud.google.com/go/civil"
	"github.com/cockroachdb/apd/v3"
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/quagmt/udecimal"
	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/typepb"

	"github.com/kvmap/kvmap/codec"
	_ "github.com/kvmap/kvmap/codec/protobuf"
	"github.com/kvmap/kvmap/examples/protobuf/shoppb"
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

// storeCase is a store as some application has left it.
type storeCase struct {
	name    string
	options []mapper.Option
	fill    func(t *testing.T, db *mapper.DB)
	// entities are the arguments of the command.
	entities []string
	// partial says that the structs declare less than the store has.
	partial bool
}

var storeCases = []storeCase{
	{name: "shop", fill: fillShop},
	{name: "some", fill: fillShop, entities: []string{"orders", "kv.settings"}, partial: true},
	{name: "values", fill: fillValues, options: []mapper.Option{seconds}},
	{name: "names", fill: fillNames},
	{name: "variants", fill: fillVariants, options: variantOptions},
	{name: "messages", fill: fillMessages},
	{name: "evolved", fill: fillEvolved, partial: true},
	{name: "underived", fill: fillUnderived, partial: true},
	{name: "empty", fill: func(*testing.T, *mapper.DB) {}},
}

var noon = time.Date(2024, 1, 2, 12, 0, 0, 5, time.FixedZone("", 3600))

func put[K, T any](t *testing.T, db *mapper.DB, records []*T, opts ...mapper.RegisterOption) {
	t.Helper()
	c, err := mapper.Register[T, K](t.Context(), db, opts...)
	check(t, err)
	check(t, c.Put(t.Context(), records...))
}

func fillShop(t *testing.T, db *mapper.DB) {
	type address struct{ Street, City string }
	type customer struct {
		_         struct{} `kv:"entity=customers,changes,index=Home.City,index=Name+-Joined"`
		ID        int64    `kv:"key,auto"`
		Email     string   `kv:"fold"`
		Name      string   `kv:"words"`
		Home      address
		Work      *address
		SponsorID *int64    `kv:"ref=customers,ondelete=unlink"`
		Joined    time.Time `kv:"created,index"`
		Changed   time.Time `kv:"updated"`
		DeletedAt *time.Time
		Version   int32 `kv:"version"`
	}
	type product struct {
		_     struct{}        `kv:"entity=products,codec=json,compress,changes=1h30m"`
		SKU   string          `kv:"key"`
		Price decimal.Decimal `kv:"index"`
		Tags  []string        `kv:"index,fold"`
	}
	type line struct {
		ProductID string `kv:"ref=products,required,ondelete=restrict"`
		Count     int
	}
	type order struct {
		_          struct{}  `kv:"entity=orders"`
		ID         uuid.UUID `kv:"key,auto"`
		CustomerID int64     `kv:"ref=customers,required,ondelete=cascade"`
		PayerID    int64     `kv:"ref=customers,index"`
		Lines      []line
		GiftIDs    []string `kv:"ref=products"`
		DepotID    int      `kv:"ref=depots"`
	}
	type reviewKey struct {
		CustomerID int64  `kv:"ref=customers,ondelete=cascade"`
		ProductID  string `kv:"ref=products,ondelete=cascade"`
	}
	type review struct {
		_   struct{}  `kv:"entity=reviews"`
		Key reviewKey `kv:"key"`
	}
	type card struct {
		_      struct{} `kv:"entity=cards,encrypt"`
		Number string   `kv:"key,clear"`
		Owner  int64    `kv:"ref=customers,unique,clear"`
		Holder string   `kv:"index"`
		Review struct {
			CustomerID int64
			ProductID  string
		} `kv:"ref=reviews"`
		Expires *time.Time `kv:"expires"`
	}
	live := mapper.Eq("DeletedAt", nil)
	put[int64](t, db, []*customer{{Email: "Ada@example.com", Name: "Ada L", Work: &address{City: "Brno"}}, {SponsorID: new(int64(1))}},
		mapper.Unique("Email", live))
	put[string](t, db, []*product{{SKU: "a", Price: decimal.RequireFromString("1.50"), Tags: []string{"Red"}}})
	put[uuid.UUID](t, db, []*order{{CustomerID: 1, Lines: []line{{"a", 2}}, GiftIDs: []string{"a"}}})
	put[reviewKey](t, db, []*review{{Key: reviewKey{1, "a"}}})
	put[string](t, db, []*card{{Number: "4", Owner: 1, Holder: "Ada"}})
	settings, err := kv.Open[[]int](t.Context(), db, "settings")
	check(t, err)
	check(t, settings.Set(t.Context(), "limits", []int{1}))
}

// color marshals itself as text, and point as bytes.
type (
	color struct{ name string }
	point struct{ x byte }
)

func (c color) MarshalText() ([]byte, error)   { return []byte(c.name), nil }
func (p point) MarshalBinary() ([]byte, error) { return []byte{p.x}, nil }

func (c *color) UnmarshalText(text []byte) error {
	c.name = string(text)
	return nil
}

func (p *point) UnmarshalBinary(form []byte) error {
	if len(form) != 1 {
		return errors.New("a point is one byte")
	}
	p.x = form[0]
	return nil
}

var seconds = mapper.Convert(
	func(d time.Duration) (float64, error) { return d.Seconds(), nil },
	func(s float64) (time.Duration, error) { return time.Duration(s * float64(time.Second)), nil })

type tree struct {
	Label    string
	Children []tree
	ByName   map[string]*tree
}

func fillValues(t *testing.T, db *mapper.DB) {
	type level uint8
	type Audit struct{ By string }
	type value struct {
		_ struct{} `kv:"entity=values"`
		Audit
		Key      color `kv:"key"`
		Bool     bool
		I8       int8
		I16      int16
		U16      uint16
		U32      uint32
		U64      uint64
		F32      float32
		F64      float64
		Text     string
		Bytes    []byte
		Hash     [4]byte
		Levels   []level
		Pair     [2]level
		Grid     [2][]int
		At       time.Time
		Decimal  decimal.Decimal
		APD      apd.Decimal
		U19      udecimal.Decimal
		Int      *big.Int
		Rat      big.Rat
		Float    *big.Float
		Addr     netip.Addr
		Date     civil.Date
		Clock    civil.Time
		Local    civil.DateTime
		Null     sql.NullString
		NullUUID uuid.NullUUID
		Interval pgtype.Interval
		Twice    **int
		URL      url.URL
		Point    point `kv:"index"`
		Points   []*point
		Raw      json.RawMessage
		Any      any
		ByColor  map[color]int
		ByPoint  map[point]bool
		ByAddr   map[netip.Addr]string
		ByID     map[uuid.UUID][]string
		Wait     time.Duration
		Tree     tree
		Nothing  struct{}
		Previous *value
	}
	type jsonValue struct {
		_  struct{}   `kv:"entity=json_values,codec=json"`
		ID civil.Date `kv:"key"`
		V  value
	}
	full := value{
		Audit: Audit{"ada"}, Key: color{"red"}, Bool: true, I8: -8, U64: math.MaxUint64, F32: 0.1, F64: math.NaN(), Text: "\xff",
		Bytes: []byte{}, Hash: [4]byte{1}, Levels: []level{1, 2}, Pair: [2]level{3}, Grid: [2][]int{{1}}, At: noon,
		Decimal: decimal.RequireFromString("-1.500"), APD: *apd.New(12, 3), U19: udecimal.MustParse("0.10"),
		Int: big.NewInt(7), Rat: *big.NewRat(1, 3), Float: big.NewFloat(1.5).SetPrec(200), Addr: netip.MustParseAddr("fe80::1%eth0"),
		Date: civil.DateOf(noon), Clock: civil.TimeOf(noon), Local: civil.DateTimeOf(noon),
		Null: sql.NullString{Valid: true}, NullUUID: uuid.NullUUID{UUID: uuid.Max, Valid: true}, Interval: pgtype.Interval{Days: 2, Valid: true},
		Twice: new(new(2)), URL: url.URL{Scheme: "https", Host: "example.com"}, Point: point{3}, Points: []*point{nil, {4}},
		Raw: json.RawMessage(`{"a": 1}`), Any: map[string]any{"n": int16(1)}, ByColor: map[color]int{{"a"}: 1, {""}: 2},
		ByPoint: map[point]bool{{1}: true}, ByAddr: map[netip.Addr]string{netip.IPv6Loopback(): "self"}, ByID: map[uuid.UUID][]string{uuid.Max: nil},
		Wait: time.Second, Tree: tree{Children: []tree{{ByName: map[string]*tree{"x": {Label: "x"}}}}}, Previous: &value{Text: "old"},
	}
	put[color](t, db, []*value{&full, {Key: color{"zero"}}},
		mapper.Index("I8", mapper.Or(
			mapper.And(mapper.Eq("Bool", true), mapper.Lt("I8", -3), mapper.Ne("U64", uint64(math.MaxUint64))),
			mapper.Not(mapper.And(mapper.Gt("F32", float32(0.1)), mapper.Le("F64", math.Inf(1)), mapper.Ne("F64", 1e300))),
			mapper.In("Text", "\"`\n\xff", "b"), mapper.In[int]("U16"), mapper.Prefix("Bytes", []byte{0}), mapper.Eq("Hash", [4]byte{1}))),
		mapper.Index("-At+I16", mapper.Ge("At", noon), mapper.Gt("Decimal", 1.5), mapper.Lt("Rat", big.NewRat(1, 3)), mapper.Gt("Float", 0.1),
			mapper.Ne("Addr", "10.0.0.1"), mapper.Gt("Date", civil.DateOf(noon)), mapper.Contains("Levels", 2), mapper.Ne("Null", nil),
			mapper.Eq("Point", point{3}), mapper.In("Key", color{"red"}), mapper.Ne("Tree.Children", nil), mapper.Not(mapper.Eq("Text", "2024-01-02T00:00:00Z"))))
	put[civil.Date](t, db, []*jsonValue{{ID: civil.DateOf(noon), V: full}})
}

func fillNames(t *testing.T, db *mapper.DB) {
	type flagged struct {
		Valid bool
		Code  string
	}
	type odd struct {
		_ struct{} `kv:"entity=register,unique=B+-C"`
		A int      `kv:"key,name=user_id"`
		B int      `kv:"name=UserID"`
		C int      `kv:"name=user-id,index"`
		D int      `kv:"name=2nd"`
		E string   `kv:"name=名前,words"`
		F int      `kv:"name=_"`
		G int      `kv:"name=-"`
		H int      `kv:"name=m²"`
		I int      `kv:"name=FIRST_NAME"`
		J int      `kv:"name=type,ref=null"`
		K int      `kv:"name=Validate"`
		L int      `kv:"name=imageUrls"`
	}
	type null struct {
		_     struct{} `kv:"entity=null"`
		ID    int      `kv:"key,ref=register"`
		Thing flagged
	}
	type numbered struct {
		_  struct{} `kv:"entity=1.a-b"`
		ID int      `kv:"key"`
	}
	type registers struct {
		_    struct{} `kv:"entity=Registers"`
		Meta struct {
			ID int `kv:"key"`
		}
	}
	put[int](t, db, []*odd{{A: 1, B: 2, C: 3, D: 4, E: "5", F: 6, G: 7, H: 8, I: 9, J: 1, K: 11, L: 12}})
	put[int](t, db, []*null{{ID: 1, Thing: flagged{Code: "x"}}})
	put[int](t, db, []*numbered{{ID: 1}})
	put[int](t, db, []*registers(nil))
}

type (
	payload interface{ isPayload() }
	click   struct {
		UserID int `kv:"ref=events,index"`
	}
	note     string
	term     any
	addition struct{ Left, Right term }
)

func (click) isPayload() {}
func (note) isPayload()  {}

var variantOptions = []mapper.Option{
	mapper.Variants(map[string]payload{"click": click{}, "a-note": note("")}),
	mapper.Variants(map[string]term{
		"sum": addition{}, "again": &addition{}, "exact": decimal.Decimal{}, "flag": false, "count": 0, "at": time.Time{}, "list": []tree{},
	}),
}

func fillVariants(t *testing.T, db *mapper.DB) {
	type event struct {
		_       struct{} `kv:"entity=events"`
		ID      int      `kv:"key"`
		Payload payload
		Terms   []term
	}
	put[int](t, db, []*event{
		{ID: 1, Payload: click{1}, Terms: []term{addition{Left: decimal.New(15, -1), Right: &addition{Left: true}}, nil, 3, noon, []tree{{}}}},
		{ID: 2, Payload: note("Hi")},
		{ID: 3},
	}, mapper.Tag("Payload.a-note", "fold,index"), mapper.Index("ID", mapper.Ne("Payload.click.UserID", 0)))
}

func fillMessages(t *testing.T, db *mapper.DB) {
	type basket struct {
		_         struct{} `kv:"entity=baskets"`
		ID        int      `kv:"key"`
		ProductID int64    `kv:"ref=products,ondelete=restrict"`
	}
	put[int64](t, db, []*shoppb.Product{{Name: "pen", Maker: &shoppb.Maker{Country: "CZ"}, Released: timestamppb.New(noon)}},
		mapper.Tag("_", "entity=products"), mapper.Tag("Id", "key,auto"), mapper.Tag("Maker.Country", "index,name=land"),
		mapper.Tag("Name", "name=title"), mapper.Index("Name", mapper.Gt("Released", noon)))
	put[typepb.Field_Kind](t, db, []*typepb.Field{{Kind: typepb.Field_TYPE_BOOL, Number: 1}},
		mapper.Tag("_", "entity=fields,codec=json"), mapper.Tag("Kind", "key"), mapper.Tag("Number", "ref=baskets,index"))
	put[string](t, db, []*structpb.Value{structpb.NewStringValue("a")}, mapper.Tag("_", "entity=strings"), mapper.Tag("StringValue", "key"))
	put[int](t, db, []*basket{{ID: 1, ProductID: 1}})
}

// fillEvolved leaves an entry that is the sum of two programs' structs.
func fillEvolved(t *testing.T, db *mapper.DB) {
	type first struct {
		_     struct{} `kv:"entity=users"`
		ID    int32    `kv:"key"`
		Age   int8     `kv:"index"`
		Email string   `kv:"index"`
		Boss  int32    `kv:"unique"`
		Gone  bool
	}
	type second struct {
		_     struct{} `kv:"entity=users,codec=json"`
		ID    int64    `kv:"key"`
		Age   *int32
		Email string `kv:"unique"`
		Boss  int32  `kv:"ref=users"`
		Tags  []string
	}
	put[int32](t, db, []*first{{ID: 1, Age: 3, Email: "a", Gone: true}})
	put[int64](t, db, []*second{{ID: 2, Email: "b", Boss: 1}})
}

type plugin struct{}

func (plugin) Name() string                       { return "plugin" }
func (plugin) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (plugin) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func init() { codec.Register(plugin{}) }

// fillUnderived has a plugin's entity, and entries that only an import could declare.
func fillUnderived(t *testing.T, db *mapper.DB) {
	type blob struct {
		_  struct{} `kv:"entity=blobs,codec=plugin"`
		ID int      `kv:"key"`
	}
	put[int](t, db, []*blob{{ID: 1}})
	for _, entry := range []string{
		`{"name":"texts","key":"ID","codecs":["msgpack"],"indexes":[{"id":1,"fields":["a b"]}],
		  "refs":[{"field":"Parent","entity":"texts","ondelete":"cascade"}],
		  "type":{"kind":"struct","fields":[{"name":"ID","kind":"int64"},{"name":"Parent","kind":"int64"},{"name":"a b","kind":"string"},
		  {"name":"x\"\u0060\n}\nfunc init() { panic(1) } /*","kind":"string"},{"name":"y,unique","kind":"string"}]}}`,
		`{"name":"floats","key":"F","codecs":["msgpack"],"type":{"kind":"struct","fields":[{"name":"F","kind":"float64"}]}}`,
	} {
		e := new(catalog.Entity)
		check(t, json.Unmarshal([]byte(entry), e))
		check(t, (*engine.DB)(db).Core().Declare(t.Context(), e))
	}
	type text struct {
		_  struct{} `kv:"entity=texts"`
		ID int      `kv:"key"`
	}
	put[int](t, db, []*text{{ID: 1}})
}
