package api

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type customer struct {
	_       struct{} `kv:"entity=customers"`
	ID      int64    `kv:"key,auto"`
	Name    string
	Email   string `kv:"unique"`
	Country string `kv:"index"`
}

type order struct {
	_          struct{} `kv:"entity=orders,changes"`
	ID         int64    `kv:"key,auto"`
	CustomerID int64    `kv:"ref=customers,ondelete=cascade,index"`
	Status     string   `kv:"index"`
	Total      decimal.Decimal
	Items      int
	Placed     time.Time
	Note       string
}

// shop is a store with customers and their orders, behind the API.
type shop struct {
	*client
	db        *mapper.DB
	customers *mapper.Collection[customer, int64]
	orders    *mapper.Collection[order, int64]
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q lacks %q", text, part)
	}
}

func onStore(t testing.TB, store stores.Store, opts ...mapper.Option) *mapper.DB {
	db, err := mapper.New(t.Context(), store, opts...)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func onFile(t testing.TB, path string) *mapper.DB {
	db, err := mapper.Open(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

func onEachStore(t *testing.T, test func(*testing.T, *mapper.DB)) {
	t.Run("mock", func(t *testing.T) { test(t, onStore(t, mock.NewStore())) })
	t.Run("bolt", func(t *testing.T) { test(t, onFile(t, filepath.Join(t.TempDir(), "shop.db"))) })
}

// register registers a type, and stores some records of it.
func register[T, K any](t testing.TB, db *mapper.DB, records ...*T) *mapper.Collection[T, K] {
	c, err := mapper.Register[T, K](t.Context(), db)
	check(t, err)
	check(t, c.Put(t.Context(), records...))
	return c
}

// fillShop stores some orders, and a customer for every 20 of them.
func fillShop(t testing.TB, db *mapper.DB, orders int) *shop {
	s := &shop{db: db, customers: register[customer, int64](t, db), orders: register[order, int64](t, db)}
	countries := []string{"Peru", "Chile", "Peru", "Kenya"}
	statuses := []string{"new", "paid", "paid", "shipped", "shipped", "shipped", "returned"}
	customers := orders / 20
	fill(t, s.customers, customers, func(i int) *customer {
		return &customer{Name: fmt.Sprint("Customer ", i+1), Email: fmt.Sprint(i+1, "@example.com"), Country: countries[i%len(countries)]}
	})
	start := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	fill(t, s.orders, orders, func(i int) *order {
		return &order{
			CustomerID: int64(i%customers + 1),
			Status:     statuses[i%len(statuses)],
			Total:      decimal.New(int64(i*104729%99991), -2),
			Items:      i%9 + 1,
			Placed:     start.Add(time.Duration(i) * 150 * time.Second),
		}
	})
	return s
}

func fill[T any](t testing.TB, c *mapper.Collection[T, int64], n int, record func(i int) *T) {
	_, err := c.Import(t.Context(), func(yield func(*T, error) bool) {
		for i := range n {
			if !yield(record(i), nil) {
				return
			}
		}
	})
	check(t, err)
}

// newShop has 100 orders and 5 customers, and allows writes.
func newShop(t testing.TB, db *mapper.DB) *shop {
	s := fillShop(t, db, 100)
	s.client = serve(t, db, true)
	return s
}

// keepWriting changes the note of an order until the test ends.
func (s *shop) keepWriting(t *testing.T) {
	done := make(chan error)
	go func() {
		var err error
		for n := 0; err == nil && t.Context().Err() == nil; n++ {
			_, err = s.orders.Modify(context.Background(), int64(n%100+1), func(o *order) error {
				o.Note = fmt.Sprint(n)
				return nil
			})
		}
		done <- err
	}()
	t.Cleanup(func() { check(t, <-done) })
}

// damage writes over a record with an integer key.
func damage(t *testing.T, db *mapper.DB, entity string, key int64) {
	write := stores.Write{Space: entity, Key: tuple.AppendInt(nil, key), Value: []byte("not a record")}
	check(t, (*engine.DB)(db).Core().Store.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{write}}))
}

// client calls the API over HTTP.
type client struct {
	t      testing.TB
	server *httptest.Server
}

func serve(t testing.TB, db *mapper.DB, writes bool) *client {
	server := httptest.NewServer(New(db, writes))
	t.Cleanup(server.Close)
	return &client{t: t, server: server}
}

// at returns the path of an endpoint, with parameters that are given as names and values.
func at(endpoint string, params ...string) string {
	values := url.Values{}
	for i := 0; i < len(params); i += 2 {
		values.Add(params[i], params[i+1])
	}
	return "/api/" + endpoint + "?" + values.Encode()
}

// lines is the body of a response.
type lines struct {
	*bufio.Reader
	t      testing.TB
	status int
}

func (c *client) open(method, path string, body io.Reader) lines {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.server.URL+path, body)
	check(c.t, err)
	response, err := c.server.Client().Do(request)
	check(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	return lines{Reader: bufio.NewReader(response.Body), t: c.t, status: response.StatusCode}
}

// next returns the next line that is not about progress.
func (l lines) next() []byte {
	l.t.Helper()
	for {
		line, err := l.ReadBytes('\n')
		check(l.t, err)
		if !bytes.HasPrefix(line, []byte(`{"progress"`)) {
			return line
		}
	}
}

// last is next for a response that then ends.
func (l lines) last() []byte {
	l.t.Helper()
	line := l.next()
	rest, err := io.ReadAll(l)
	check(l.t, err)
	equal(l.t, string(rest), "")
	return line
}

func result[T any](t testing.TB, line []byte) (value T) {
	t.Helper()
	if bytes.HasPrefix(line, []byte(`{"error"`)) {
		t.Fatalf("failed: %s", line)
	}
	check(t, json.Unmarshal(line, &value))
	return value
}

func get[T any](c *client, endpoint string, params ...string) T {
	c.t.Helper()
	return result[T](c.t, c.open(http.MethodGet, at(endpoint, params...), nil).last())
}

// fails returns the error with which a response ends, which must be of a kind.
func (l lines) fails(kind string) (f failure) {
	l.t.Helper()
	line := l.last()
	check(l.t, json.Unmarshal(line, &f))
	if f.Kind != kind {
		l.t.Fatalf("got %.500s, want the kind %s", line, kind)
	}
	return f
}

func (c *client) getFails(kind, endpoint string, params ...string) failure {
	c.t.Helper()
	return c.open(http.MethodGet, at(endpoint, params...), nil).fails(kind)
}

// submit sends a form with the inputs of some fields, given as names and values.
func (c *client) submit(method, path, revision string, inputs ...string) lines {
	f := form{Revision: revision}
	for i := 0; i < len(inputs); i += 2 {
		f.Fields = append(f.Fields, formField{Name: inputs[i], Editor: Editor{Input: &inputs[i+1]}})
	}
	return c.send(method, path, f)
}

func (c *client) send(method, path string, f form) lines {
	body, err := json.Marshal(f)
	check(c.t, err)
	return c.open(method, path, bytes.NewReader(body))
}

func (t table) keys() (keys []string) {
	for _, r := range t.Rows {
		keys = append(keys, r.Key)
	}
	return keys
}

func (r record) field(name string) recordField {
	for _, f := range r.Fields {
		if f.Name == name {
			return f
		}
	}
	panic("no field " + name)
}

func (r record) path() string { return at("record", "entity", r.Entity, "key", r.Key) }
