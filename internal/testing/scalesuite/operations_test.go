package scalesuite

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

type Note struct {
	_    struct{} `kv:"entity=notes"`
	ID   int      `kv:"key"`
	Text string
}

type User struct {
	_      struct{} `kv:"entity=users"`
	ID     int      `kv:"key"`
	Email  string   `kv:"unique"`
	City   int      `kv:"index"`
	Visits int
}

type Order struct {
	_      struct{} `kv:"entity=orders"`
	ID     int      `kv:"key"`
	UserID int      `kv:"ref=users,ondelete=cascade"`
}

type Event struct {
	_    struct{} `kv:"entity=events,changes=1h"`
	ID   int      `kv:"key"`
	Text string
}

const (
	loadedUsers  = 160
	cities       = 16
	usersInACity = loadedUsers / cities
	ordersOfUser = 3
	// firstNew is above every loaded key.
	firstNew = 1000
	writers  = 8
)

// shop is a DB with loaded users, each with orders.
type shop struct {
	db     *mapper.DB
	notes  *mapper.Collection[Note, int]
	users  *mapper.Collection[User, int]
	orders *mapper.Collection[Order, int]
	events *mapper.Collection[Event, int]
	// reruns counts the calls of a transaction's function after its first.
	reruns atomic.Int64
}

func register[T any](t *testing.T, db *mapper.DB) *mapper.Collection[T, int] {
	c, err := mapper.Register[T, int](t.Context(), db)
	must(t, err)
	return c
}

func newUser(id, city int) *User { return &User{ID: id, Email: email(id), City: city} }

func email(id int) string { return fmt.Sprintf("user%d@example.com", id) }

func openShop(t *testing.T, url string) *shop {
	db, err := mapper.Open(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	s := &shop{db: db}
	s.notes = register[Note](t, db)
	s.users = register[User](t, db)
	s.orders = register[Order](t, db)
	s.events = register[Event](t, db)
	var users []*User
	var orders []*Order
	for id := 1; id <= loadedUsers; id++ {
		users = append(users, newUser(id, id%cities))
		for range ordersOfUser {
			orders = append(orders, &Order{ID: len(orders) + 1, UserID: id})
		}
	}
	must(t, s.users.Insert(t.Context(), users...))
	must(t, s.orders.Insert(t.Context(), orders...))
	return s
}

// operation is a row of the table. Its calls are numbered from 1, and each names a loaded user.
type operation struct {
	name string
	call func(s *shop, ctx context.Context, i int) error
	// requests is the number for a call, or 0 if it is not pinned.
	requests int
	// oneShard says that a call goes to a single shard.
	oneShard bool
	// callers is how many make a call at once, if more than one.
	callers int
	// checksRange says that the commit writes to other commits' slots, where it can conflict with them.
	checksRange bool
}

var operations = []operation{
	{name: "`Get`", call: (*shop).get, requests: 1, oneShard: true},
	{name: "`GetMany` of 100", call: (*shop).getMany, requests: 1},
	{name: "Lookup by a unique field", call: (*shop).byEmail, requests: 2},
	{name: "Index query, 10 rows", call: (*shop).byCity, requests: 2},
	{name: "`View` of one `Get`", call: (*shop).view},
	{name: "`Insert`, no index", call: (*shop).insertNote, requests: 2},
	{name: "`Insert` with `changes`", call: (*shop).insertEvent, requests: 2},
	{name: "`Insert`, two indexes", call: (*shop).insertUser, requests: 2},
	{name: "`Insert`, an enforced reference", call: (*shop).insertOrder, requests: 2},
	{name: "`Modify` of a field with no index", call: (*shop).visit, requests: 3},
	{name: "`Update` of two records by key", call: (*shop).transfer},
	{name: "`Delete` that cascades to 3", call: (*shop).cascade, checksRange: true},
	{name: "`Update` with a query", call: (*shop).queryAndWrite, checksRange: true},
	{name: "8 at once: `Modify` of different records", call: (*shop).visit, callers: writers},
	{name: "8 at once: references to one record", call: (*shop).orderForFirstUser, callers: writers},
	{name: "8 at once: `Put` with `changes`", call: (*shop).putEvent, callers: writers},
	{name: "8 at once: `Update` with a query", call: (*shop).queryAndWrite, callers: writers, checksRange: true},
}

func wantRows(got, want int, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("got %d rows, want %d", got, want)
	}
	return err
}

func (s *shop) get(ctx context.Context, i int) error {
	_, err := s.users.Get(ctx, i)
	return err
}

func (s *shop) getMany(ctx context.Context, i int) error {
	keys := make([]int, 100)
	for j := range keys {
		keys[j] = i + j
	}
	found, err := s.users.GetMany(ctx, keys)
	return wantRows(len(found), len(keys), err)
}

func (s *shop) byEmail(ctx context.Context, i int) error {
	_, err := s.users.Where(mapper.Eq("Email", email(i))).First(ctx)
	return err
}

func (s *shop) byCity(ctx context.Context, i int) error {
	found, err := s.users.Where(mapper.Eq("City", i%cities)).List(ctx)
	return wantRows(len(found), usersInACity, err)
}

func (s *shop) insertNote(ctx context.Context, i int) error { return s.notes.Insert(ctx, &Note{ID: i}) }

func (s *shop) insertEvent(ctx context.Context, i int) error {
	return s.events.Insert(ctx, &Event{ID: i})
}

func (s *shop) insertUser(ctx context.Context, i int) error {
	return s.users.Insert(ctx, newUser(firstNew+i, cities))
}

func (s *shop) insertOrder(ctx context.Context, i int) error {
	return s.orders.Insert(ctx, &Order{ID: firstNew + i, UserID: i})
}

func (s *shop) orderForFirstUser(ctx context.Context, i int) error {
	return s.orders.Insert(ctx, &Order{ID: 2*firstNew + i, UserID: 1})
}

func (s *shop) visit(ctx context.Context, i int) error {
	runs := int64(0)
	_, err := s.users.Modify(ctx, i, func(u *User) error {
		runs++
		u.Visits++
		return nil
	})
	s.reruns.Add(runs - 1)
	return err
}

func (s *shop) putEvent(ctx context.Context, i int) error { return s.events.Put(ctx, &Event{ID: i}) }

func (s *shop) view(ctx context.Context, i int) error {
	return s.db.View(ctx, func(ctx context.Context) error { return s.get(ctx, i) })
}

// update is Update, and counts its reruns.
func (s *shop) update(ctx context.Context, fn func(context.Context) error) error {
	s.reruns.Add(-1)
	return s.db.Update(ctx, func(ctx context.Context) error {
		s.reruns.Add(1)
		return fn(ctx)
	})
}

func (s *shop) transfer(ctx context.Context, i int) error {
	return s.update(ctx, func(ctx context.Context) error {
		both, err := s.users.GetMany(ctx, []int{i, i + 1})
		if err != nil {
			return err
		}
		both[0].Visits--
		both[1].Visits++
		return s.users.Put(ctx, both...)
	})
}

// cascade deletes users from the end, whom no other write names.
func (s *shop) cascade(ctx context.Context, i int) error { return s.users.Delete(ctx, loadedUsers+1-i) }

func (s *shop) queryAndWrite(ctx context.Context, i int) error {
	return s.update(ctx, func(ctx context.Context) error {
		found, err := s.users.Where(mapper.Eq("City", i%cities)).List(ctx)
		if err != nil {
			return err
		}
		return s.notes.Put(ctx, &Note{ID: i, Text: fmt.Sprint(len(found))})
	})
}

// round makes the nth call of each of the operation's callers, all at once.
func (op operation) round(ctx context.Context, s *shop, n int) error {
	failures := make([]error, max(op.callers, 1))
	var wg sync.WaitGroup
	for caller := range failures {
		wg.Go(func() { failures[caller] = op.call(s, ctx, 1+n*len(failures)+caller) })
	}
	wg.Wait()
	return errors.Join(failures...)
}
