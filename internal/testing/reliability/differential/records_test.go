package differential

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

type team struct {
	_    struct{} `kv:"entity=teams"`
	ID   int64    `kv:"key"`
	Name string
	Rank *int64
}

type customer struct {
	_       struct{} `kv:"entity=customers"`
	ID      int64    `kv:"key"`
	Country string
	Tier    *int64
	Tags    []string
	Labels  map[string]string
	TeamID  *int64   `kv:"ref=teams"`
	Team    *team    `kv:"join=TeamID"`
	Orders  []*order `kv:"backref=CustomerID"`
}

type order struct {
	_          struct{} `kv:"entity=orders"`
	ID         int64    `kv:"key"`
	Code       *string
	Status     string
	Shop       int64
	Score      *int64
	Note       *string
	Name       string `kv:"fold"`
	Paid       bool
	Weight     float64
	Total      decimal.Decimal
	Created    time.Time
	Tags       []string
	Labels     map[string]string
	CustomerID int64     `kv:"ref=customers,index"`
	Customer   *customer `kv:"join=CustomerID"`
	TeamIDs    []int64   `kv:"ref=teams"`
	Teams      []*team   `kv:"join=TeamIDs"`
}

// generator draws the records and the queries of one round. Both take their values from the
// same small sets, so that ties and matches are common.
type generator struct {
	*rand.Rand
	// Keys go up to these. Some have no record, so some references have no target.
	orders, customers, teams int
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

// skewed returns a number below n, and a small one far more often than a large one.
func (g *generator) skewed(n int) int { return g.IntN(g.IntN(n) + 1) }

func orNil[T any](g *generator, v T) *T {
	if g.oneIn(4) {
		return nil
	}
	return &v
}

func upTo[T any](g *generator, most int, draw func() T) []T {
	var list []T
	for range g.IntN(most + 1) {
		list = append(list, draw())
	}
	return list
}

// words has the empty string, and strings that are prefixes of others.
var words = []string{"a", "ab", "b", "", "abc", "B", "é", "a b", "z"}

func (g *generator) word() string    { return words[g.skewed(len(words))] }
func (g *generator) name() string    { return pick(g, "ann", "Ann", "ANNA", "bob", "Bob", "Cy", "") }
func (g *generator) shop() int64     { return int64(g.skewed(12)) }
func (g *generator) score() int64    { return g.Int64N(9) - 4 }
func (g *generator) paid() bool      { return !g.oneIn(4) }
func (g *generator) weight() float64 { return float64(g.IntN(40)-8) / 4 }

// orderID is never zero, and sometimes negative.
func (g *generator) orderID() int64 {
	id := int64(1 + g.IntN(g.orders))
	if id%8 == 0 {
		return -id
	}
	return id
}

func (g *generator) customerID() int64 { return int64(1 + g.skewed(g.customers)) }
func (g *generator) teamID() int64     { return int64(1 + g.IntN(g.teams)) }
func (g *generator) code() string      { return codeOf(g.orderID()) }

// codeOf is unique, and in another order than the keys.
func codeOf(id int64) string { return fmt.Sprint("c", id*7919%100_003) }

// total gives equal amounts at different scales.
func (g *generator) total() decimal.Decimal {
	tenths := g.Int64N(60) - 10
	return pick(g, decimal.New(tenths, -1), decimal.New(tenths*10, -2), decimal.New(tenths, 0))
}

func (g *generator) created() time.Time {
	return time.Unix(1_700_000_000+g.Int64N(int64(g.orders/4+2)), 0).UTC()
}

func (g *generator) labels() map[string]string {
	if g.oneIn(5) {
		return nil
	}
	labels := map[string]string{}
	for range g.IntN(4) {
		labels[pick(g, "env", "app")] = g.word()
	}
	return labels
}

func (g *generator) team() *team {
	return &team{ID: g.teamID(), Name: g.word(), Rank: orNil(g, g.score())}
}

func (g *generator) customer() *customer {
	return &customer{
		ID:      int64(1 + g.IntN(g.customers)),
		Country: g.word(),
		Tier:    orNil(g, g.score()),
		Tags:    upTo(g, 2, g.word),
		Labels:  g.labels(),
		TeamID:  orNil(g, g.teamID()),
	}
}

func (g *generator) order() *order {
	id := g.orderID()
	o := &order{
		ID:      id,
		Code:    orNil(g, codeOf(id)),
		Status:  g.word(),
		Shop:    g.shop(),
		Score:   orNil(g, g.score()),
		Note:    orNil(g, g.word()),
		Name:    g.name(),
		Paid:    g.paid(),
		Weight:  g.weight(),
		Total:   g.total(),
		Created: g.created(),
		Tags:    upTo(g, 4, g.word),
		Labels:  g.labels(),
		TeamIDs: upTo(g, 3, g.teamID),
	}
	if !g.oneIn(8) {
		o.CustomerID = g.customerID()
	}
	return o
}

// field is a field or a path that a query can name.
type field struct {
	path string
	// sql is its value, where @ stands for the row.
	sql      string
	draw     func(*generator) any
	nullable bool
	list     bool
	folded   bool
}

func column[V any](name string, draw func(*generator) V) field {
	return field{path: name, sql: "@." + name, draw: func(g *generator) any { return draw(g) }}
}

func nullable(f field) field {
	f.nullable = true
	return f
}

func list(f field) field {
	f.list = true
	return f
}

func folded(f field) field {
	f.folded = true
	f.sql = "lower(" + f.sql + ")"
	return f
}

func (f field) of(row string) string { return strings.ReplaceAll(f.sql, "@", row) }

// entity is what a query can ask of one table. Its first field is the key.
type entity struct {
	table  string
	fields []field
	// paths go through joins and maps. Only conditions use them.
	paths     []field
	relations []relation
}

// relation is a join or backref field.
type relation struct {
	name   string
	target *entity
	// on is the SQL that links the row %[1]s to the target's row %[2]s.
	on string
}

var teamEntity = &entity{table: "teams", fields: []field{
	column("ID", (*generator).teamID),
	column("Name", (*generator).word),
	nullable(column("Rank", (*generator).score)),
}}

var customerEntity = &entity{table: "customers", fields: []field{
	column("ID", (*generator).customerID),
	column("Country", (*generator).word),
	nullable(column("Tier", (*generator).score)),
	nullable(column("TeamID", (*generator).teamID)),
	list(column("Tags", (*generator).word)),
}}

var orderEntity = &entity{table: "orders", fields: []field{
	column("ID", (*generator).orderID),
	nullable(column("Code", (*generator).code)),
	column("Status", (*generator).word),
	column("Shop", (*generator).shop),
	nullable(column("Score", (*generator).score)),
	nullable(column("Note", (*generator).word)),
	folded(column("Name", (*generator).name)),
	column("Paid", (*generator).paid),
	column("Weight", (*generator).weight),
	column("Total", (*generator).total),
	column("Created", (*generator).created),
	column("CustomerID", (*generator).customerID),
	list(column("Tags", (*generator).word)),
	list(column("TeamIDs", (*generator).teamID)),
}}
