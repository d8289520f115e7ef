package mappersuite_test

import (
	"strings"
	"testing"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

type person struct {
	_           struct{} `kv:"entity=people"`
	ID          int64    `kv:"key,auto"`
	Name        string
	AddressKeys []int64            `kv:"ref=addresses"`
	Addresses   lazy.Many[address] `kv:"join=AddressKeys"`
	Homes       []*address         `kv:"join=AddressKeys"`
	FriendKey   *int64             `kv:"ref=people"`
	Friend      lazy.One[person]   `kv:"join=FriendKey"`
}

type address struct {
	_           struct{} `kv:"entity=addresses,codec=json"`
	ID          int64    `kv:"key,auto"`
	Street      string
	CountryCode string           `kv:"ref=countries"`
	Country     *country         `kv:"join=CountryCode"`
	OwnerKey    int64            `kv:"ref=people"`
	Owner       lazy.One[person] `kv:"join=OwnerKey"`
}

type country struct {
	_    struct{} `kv:"entity=countries"`
	Code string   `kv:"key"`
	Name string
}

// populate stores Ada and Bob, who are each other's friends, and Cy, who has
// nothing. Address 9 and the country of address 2 do not exist.
func populate(t testing.TB, db *mapper.DB) *mapper.Collection[person, int64] {
	t.Helper()
	people := register[person, int64](t, db)
	ok(t, register[country, string](t, db).Put(t.Context(), &country{Code: "cz", Name: "Czechia"}))
	ok(t, register[address, int64](t, db).Put(t.Context(),
		&address{ID: 1, Street: "a", CountryCode: "cz", OwnerKey: 1}, &address{ID: 2, Street: "b", CountryCode: "xx", OwnerKey: 2}))
	ok(t, people.Put(t.Context(),
		&person{ID: 1, Name: "Ada", AddressKeys: []int64{2, 9, 1, 0, 2}, FriendKey: new(int64(2))},
		&person{ID: 2, Name: "Bob", AddressKeys: []int64{1}, FriendKey: new(int64(1))},
		&person{ID: 3, Name: "Cy"}))
	return people
}

func streets(addresses []*address) string {
	var all strings.Builder
	for _, a := range addresses {
		all.WriteString(a.Street)
	}
	return all.String()
}

func TestAJoinKeepsOrderAndRepeatsAndLeavesOutWhatIsGone(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := populate(t, db)
		found, err := people.With("Homes.Country", "Addresses", "Friend").GetMany(t.Context(), []int64{1, 7, 3})
		ok(t, err)
		ada := found[0]
		cy := found[2]
		wantEqual(t, []string{streets(ada.Homes), streets(ada.Addresses.Peek()), ada.Friend.Peek().Name}, []string{"bab", "bab", "Bob"})
		wantEqual(t, ada.AddressKeys, []int64{2, 9, 1, 0, 2})
		wantEqual(t, []*country{ada.Homes[0].Country, ada.Homes[1].Country}, []*country{nil, {Code: "cz", Name: "Czechia"}})
		wantEqual(t, ada.Homes[0].CountryCode, "xx")
		wantEqual(t, found[1], nil)
		wantEqual(t, cy.Homes, []*address{})
		wantEqual(t, []bool{cy.Friend.Loaded(), cy.Friend.Peek() == nil}, []bool{true, true})
		wantEqual(t, fetch(t, people, 1).Homes, nil)
	})
}

func TestEachParentHasItsOwnCopy(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		all := fetchAll(t, populate(t, db).With("Homes.Country"))
		ada := all[0]
		bob := all[1]
		ada.Homes[0].Street = "x"
		ada.Homes[1].Street = "y"
		ada.Homes[1].Country.Name = "z"
		ada.Homes = append(ada.Homes, &address{Street: "w"})
		wantEqual(t, []string{streets(ada.Homes), streets(bob.Homes), bob.Homes[0].Country.Name}, []string{"xybw", "a", "Czechia"})
	})
}

func TestALevelCostsOneBulkGet(t *testing.T) {
	db, store := mockedDB(t)
	people := populate(t, db)
	store.ResetCalls()
	fetchAll(t, people.With("Homes.Country", "Friend.Homes").With("Homes.Owner", "Homes"))
	wantCalls(t, store, "scan people 1; get addresses,people 5; get addresses,countries,people 7")
	fetch(t, people.With("Homes.Country", "Friend"), 3)
	wantCalls(t, store, "get people 1")
	fetch(t, people, 1) // With has left the collection as it was
	wantCalls(t, store, "get people 1")
}

func TestACycleOfRecordsLoadsAsDeepAsAsked(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ada := fetch(t, populate(t, db).With("Friend.Friend", "Homes.Owner"), 1)
		again := ada.Friend.Peek().Friend.Peek()
		wantEqual(t, []string{again.Name, ada.Homes[1].Owner.Peek().Name}, []string{"Ada", "Ada"})
		wantEqual(t, []bool{again == ada, again.Friend.Loaded()}, []bool{false, false})
	})
}

func TestABadPathFailsEveryCall(t *testing.T) {
	db, _ := mockedDB(t)
	ctx := t.Context()
	people := populate(t, db)
	fails(t, errorOf(people.With("Homes.Contry").With("Friend").Get(ctx, 1)), mapper.ErrInvalid, "Homes.Contry", "did you mean Country")
	for _, path := range []string{"", "Name", "Homes.", ".Homes", "homes", "Homes.Street"} {
		fails(t, errorOf(people.With(path).Where().List(ctx)), mapper.ErrInvalid, "no join")
		fails(t, people.Saving(path).Put(ctx, &person{}), mapper.ErrInvalid, "no join")
	}
	fails(t, errorOf(people.With(strings.Repeat("Friend.", 100)+"Friend").GetMany(ctx, []int64{1})), mapper.ErrTooLarge, "100")
}

func TestAFailedJoinFailsTheRead(t *testing.T) {
	db, store := mockedDB(t)
	people := populate(t, db)
	store.On(mock.Get).In("countries").Fail(nil)
	ada, err := people.With("Homes.Country").Get(t.Context(), 1)
	fails(t, err, mock.ErrInjected, "countries")
	wantEqual(t, ada, nil)
}

type stop struct {
	Code    string            `kv:"ref=countries"`
	Country *country          `kv:"join=Code"`
	Later   lazy.One[country] `kv:"join=Code"`
}

type tour struct {
	_       struct{} `kv:"entity=tours"`
	ID      int      `kv:"key,auto"`
	Start   stop
	End     *stop
	Stops   []stop
	Days    [][]*stop
	Sponsor string `kv:"ref=countries"`
	Details struct {
		Sponsor *country `kv:"join=Sponsor"`
	}
}

var tourJoins = []string{"Start.Country", "End.Country", "Stops.Country", "Days.Country", "Details.Sponsor"}

func TestJoinsWorkInsideNestedStructsAndLists(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		tours := register[tour, int](t, db)
		in := func(code string) stop { return stop{Country: &country{Code: code}} }
		put := &tour{Start: in("a"), End: new(in("b")), Stops: []stop{in("c"), {}, in("a")}, Days: [][]*stop{nil, {nil, new(in("d"))}}}
		put.Details.Sponsor = &country{Code: "e"}
		ok(t, tours.Saving(tourJoins...).Put(t.Context(), put, &tour{}))
		wantEqual(t, []string{put.Start.Code, put.End.Code, put.Stops[2].Code, put.Days[1][1].Code, put.Sponsor}, []string{"a", "b", "a", "d", "e"})

		all := fetchAll(t, tours.With(tourJoins...))
		got := all[0]
		wantEqual(t, []*country{got.Start.Country, got.End.Country, got.Stops[0].Country, got.Stops[1].Country, got.Days[1][1].Country, got.Details.Sponsor},
			[]*country{{Code: "a"}, {Code: "b"}, {Code: "c"}, nil, {Code: "d"}, {Code: "e"}})
		wantEqual(t, all[1].End, nil)
		wantEqual(t, loaded(t, &got.Stops[2].Later).Code, "a")
	})
}

func TestJoinsInListsCostOneBulkGet(t *testing.T) {
	db, store := mockedDB(t)
	tours := register[tour, int](t, db)
	ok(t, tours.Put(t.Context(), &tour{Start: stop{Code: "a"}, Stops: []stop{{Code: "b"}, {Code: "c"}}}, &tour{Stops: []stop{{Code: "d"}}}))
	store.ResetCalls()
	all := fetchAll(t, tours.With(tourJoins...))
	wantCalls(t, store, "scan tours 1; get countries 4")
	for _, s := range append(all[0].Stops, all[1].Stops...) {
		loaded(t, &s.Later)
	}
	wantCalls(t, store, "get countries 3")
}

func TestJoinsTakeEveryShapeOfKey(t *testing.T) {
	type place struct { // a seat by other names
		Line string
		N    int8
	}
	type ticket struct {
		_       struct{}       `kv:"entity=tickets"`
		ID      int            `kv:"key"`
		Place   place          `kv:"ref=keyed"`
		Seat    *keyed[seat]   `kv:"join=Place"`
		Spares  [2]seat        `kv:"ref=keyed"`
		Spare   []*keyed[seat] `kv:"join=Spares"`
		Options []*seat        `kv:"ref=keyed"`
		Option  []*keyed[seat] `kv:"join=Options"`
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		joins := []string{"Seat", "Spare", "Option"}
		tickets := register[ticket, int](t, db).With(joins...).Saving(joins...)
		a := &keyed[seat]{ID: seat{"a", 0}}
		b := &keyed[seat]{ID: seat{"", 300}}
		put := &ticket{ID: 1, Seat: a, Spare: []*keyed[seat]{b}, Option: []*keyed[seat]{b, a}}
		ok(t, tickets.Put(t.Context(), put))
		wantEqual(t, []any{put.Place, put.Spares, put.Options}, []any{place{"a", 0}, [2]seat{b.ID}, []*seat{&b.ID, &a.ID}})
		wantEqual(t, fetch(t, tickets, 1), put)
		fails(t, tickets.Put(t.Context(), &ticket{ID: 2, Seat: b}), mapper.ErrTooLarge, "field Place", "300")
		fails(t, tickets.Put(t.Context(), &ticket{ID: 2, Spare: []*keyed[seat]{a, b, a}}), mapper.ErrTooLarge, "field Spares")
	})
}

func TestAnEntityWithoutJoinIsStoredInsideItsParent(t *testing.T) {
	db, store := mockedDB(t)
	c := register[holder[[]*country], int](t, db)
	put := &holder[[]*country]{ID: 1, V: []*country{{Code: "cz"}, nil, {}}}
	ok(t, c.Put(t.Context(), put))
	wantEqual(t, fetch(t, c, 1), put)
	wantCalls(t, store, "commit holders 1; get holders 1")
}
