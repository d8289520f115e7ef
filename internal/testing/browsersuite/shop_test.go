package browsersuite

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
)

type Customer struct {
	_       struct{} `kv:"entity=customers"`
	ID      int64    `kv:"key,auto"`
	Name    string
	Email   string `kv:"unique"`
	Country string `kv:"index"`
	Points  uint64
	Note    *string
	Tags    []string
}

type Product struct {
	_    struct{} `kv:"entity=products"`
	ID   int64    `kv:"key,auto"`
	Name string
}

type Order struct {
	_          struct{} `kv:"entity=orders,changes"`
	ID         int64    `kv:"key,auto"`
	CustomerID int64    `kv:"ref=customers,ondelete=cascade"`
	ProductID  int64    `kv:"ref=products"`
	Status     string   `kv:"index"`
	Quantity   int
	Total      decimal.Decimal
	Placed     time.Time
}

// shop is a small store with made-up records: 24 customers, 6 products and 120 orders.
type shop struct {
	db        *mapper.DB
	customers *mapper.Collection[Customer, int64]
	orders    *mapper.Collection[Order, int64]
}

var (
	firstNames = []string{"Ada", "Bruno", "Chiara", "Dev", "Elif", "Femi", "Greta", "Hiro"}
	lastNames  = []string{"Novak", "Okafor", "Silva"}
	countries  = []string{"Peru", "Chile", "Peru", "Japan"}
	products   = []string{"Kettle", "Teapot", "Grinder", "Scale", "Filter papers", "Travel mug"}
	statuses   = []string{"paid", "shipped", "new", "shipped", "paid", "shipped"}
)

func emptyDB(t *testing.T) *mapper.DB {
	t.Helper()
	chromium(t)
	db, err := mapper.Open(t.Context(), "mem:")
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func register[T any, K comparable](t *testing.T, db *mapper.DB, records ...*T) *mapper.Collection[T, K] {
	t.Helper()
	collection, err := mapper.Register[T, K](t.Context(), db)
	check(t, err)
	for _, record := range records {
		check(t, collection.Put(t.Context(), record))
	}
	return collection
}

func newShop(t *testing.T) *shop {
	t.Helper()
	var customers []*Customer
	for i := range 24 {
		name := firstNames[i%len(firstNames)] + " " + lastNames[i%len(lastNames)]
		email := fmt.Sprintf("%s@example.com", strings.ToLower(strings.ReplaceAll(name, " ", ".")))
		customers = append(customers, &Customer{Name: name, Email: email, Country: countries[i%len(countries)]})
	}
	var catalogue []*Product
	for _, name := range products {
		catalogue = append(catalogue, &Product{Name: name})
	}
	var orders []*Order
	for i := range int64(120) {
		orders = append(orders, &Order{
			CustomerID: 1 + i*7%24,
			ProductID:  1 + i/2*5%6,
			Status:     statuses[i%6],
			Quantity:   int(1 + i%4),
			Total:      decimal.New(1000+i*137, -2),
			Placed:     time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC).Add(time.Duration(i) * 1733 * time.Minute),
		})
	}

	s := &shop{db: emptyDB(t)}
	s.customers = register[Customer, int64](t, s.db, customers...)
	register[Product, int64](t, s.db, catalogue...)
	s.orders = register[Order, int64](t, s.db, orders...)
	return s
}

// change reads a record, lets edit change it, and writes it, as the program would.
func change[T any](t *testing.T, records *mapper.Collection[T, int64], key int64, edit func(*T)) {
	t.Helper()
	record := get(t, records, key)
	edit(record)
	check(t, records.Put(t.Context(), record))
}

func get[T any](t *testing.T, records *mapper.Collection[T, int64], key int64) *T {
	t.Helper()
	record, err := records.Get(t.Context(), key)
	check(t, err)
	return record
}
