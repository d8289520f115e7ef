package mappersuite_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func loaded[V any](t testing.TB, field *lazy.Value[V]) V {
	t.Helper()
	v, err := field.Get(t.Context())
	ok(t, err)
	return v
}

func TestALazyFieldLoadsOnFirstUse(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		all := fetchAll(t, populate(t, db))
		ada := all[0]
		bob := all[1]
		cy := all[2]
		wantEqual(t, ada.Addresses.Peek(), nil)
		wantEqual(t, streets(loaded(t, &ada.Addresses)), "bab")
		wantEqual(t, []bool{ada.Addresses.Loaded(), ada.Friend.Loaded(), bob.Addresses.Loaded()}, []bool{true, false, false})
		ada.Addresses.Peek()[1].Street = "x"
		wantEqual(t, []string{streets(loaded(t, &ada.Addresses)), streets(loaded(t, &bob.Addresses))}, []string{"bxb", "a"})
		wantEqual(t, loaded(t, &loaded(t, &ada.Friend).Friend).Name, "Ada")
		wantEqual(t, loaded(t, &cy.Friend), nil)
		wantEqual(t, loaded(t, &cy.Addresses), []*address{})
	})
}

func TestSiblingsLoadTogetherAtEveryLevel(t *testing.T) {
	db, store := mockedDB(t)
	people := populate(t, db)
	for _, read := range []func() ([]*person, error){
		func() ([]*person, error) { return people.Where().List(t.Context()) },
		func() ([]*person, error) { return people.GetMany(t.Context(), []int64{3, 2, 1}) },
	} {
		all, err := read()
		ok(t, err)
		store.ResetCalls()
		for _, p := range all {
			for _, a := range loaded(t, &p.Addresses) {
				loaded(t, &a.Owner)
			}
		}
		wantCalls(t, store, "get addresses 3; get people 2")
	}
	for p, err := range people.Where().All(t.Context()) {
		ok(t, err)
		loaded(t, &p.Friend)
	}
	wantCalls(t, store, "scan people 1; get people 2")
}

func TestConcurrentGetsShareOneLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, store := mockedDB(t)
		all := fetchAll(t, populate(t, db))
		store.ResetCalls()
		store.On(mock.Get).Delay(time.Second)
		_, err := json.Marshal(all[0]) // fills encoding/json's cache of the type, which is not under test
		ok(t, err)
		got := make([]string, 30)
		together(t, len(got), func(i int) error {
			p := all[i%3]
			_, _ = json.Marshal(p) // reads the field while others load it
			addresses, err := p.Addresses.Get(t.Context())
			got[i] = streets(addresses)
			return err
		})
		wantEqual(t, strings.Join(got, ",")+",", strings.Repeat("bab,a,,", 10))
		wantCalls(t, store, "get addresses 3")
	})
}

func TestOneCallersDeadlineDoesNotFailAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, store := mockedDB(t)
		all := fetchAll(t, populate(t, db))
		store.On(mock.Get).Delay(time.Hour)
		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		result := make(chan error)
		go func() { result <- errorOf(all[0].Addresses.Get(hasty)) }()
		synctest.Wait()
		wantEqual(t, streets(loaded(t, &all[1].Addresses)), "a")
		fails(t, <-result, context.DeadlineExceeded)
	})
}

func TestAFailedLoadIsTriedAgain(t *testing.T) {
	db, store := mockedDB(t)
	ada := fetch(t, populate(t, db), 1)
	store.On(mock.Get).Fail(nil)
	fails(t, errorOf(ada.Addresses.Get(t.Context())), mock.ErrInjected)
	wantEqual(t, ada.Addresses.Loaded(), false)
	wantEqual(t, streets(loaded(t, &ada.Addresses)), "bab")
}

func TestAWriteBindsALazyFieldToItsKeys(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := populate(t, db)
		dee := &person{AddressKeys: []int64{1}}
		fails(t, errorOf(dee.Addresses.Get(t.Context())), mapper.ErrInvalid, "never")
		ok(t, people.Put(t.Context(), dee))
		wantEqual(t, streets(loaded(t, &dee.Addresses)), "a")
		ok(t, people.Put(t.Context(), dee))
		wantEqual(t, dee.Addresses.Loaded(), true)
		dee.AddressKeys[0] = 2
		ok(t, people.Put(t.Context(), dee))
		wantEqual(t, streets(loaded(t, &dee.Addresses)), "b")
	})
}

func TestASetThatIsNotSavedIsRefused(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		people := populate(t, db)
		cy := fetch(t, people, 3)
		cy.Addresses.Set([]*address{{Street: "c"}})
		err := people.Saving("Friend").Put(ctx, cy)
		fails(t, err, mapper.ErrInvalid, "Saving")
		wantPlace(t, err, "people", int64(3), "Addresses")
		fails(t, errorOf(people.Modify(ctx, 1, func(p *person) error { p.Friend.Set(nil); return nil })), mapper.ErrInvalid, "field Friend")
		ok(t, people.Saving("Addresses").Put(ctx, cy))
		ok(t, people.Put(ctx, cy))
	})
}

func TestSavingIgnoresWhatWasFetchedForASibling(t *testing.T) {
	db, store := mockedDB(t)
	people := populate(t, db)
	all := fetchAll(t, people)
	loaded(t, &all[1].Addresses)[0].Street = "changed"
	store.ResetCalls()
	ok(t, people.Saving("Addresses").Put(t.Context(), all...))
	wantCalls(t, store, "commit addresses,people 4")
	wantEqual(t, streets(fetch(t, people.With("Homes"), 1).Homes), "bchangedb")
}

func TestPrintingAndMarshallingLoadNothing(t *testing.T) {
	db, store := mockedDB(t)
	bob := fetch(t, populate(t, db).With("Addresses"), 2)
	store.ResetCalls()
	text, err := json.Marshal(bob)
	ok(t, err)
	wantEqual(t, string(text), `{"ID":2,"Name":"Bob","AddressKeys":[1],"Addresses":[{"ID":1,"Street":"a","CountryCode":"cz","Country":null,`+
		`"OwnerKey":1,"Owner":null}],"Homes":null,"FriendKey":1,"Friend":null}`)
	wantEqual(t, strings.Contains(fmt.Sprintf("%+v", bob), "Friend:<not loaded>"), true)
	wantCalls(t, store, "")

	bob.Friend.Set(bob)
	fails(t, errorOf(json.Marshal(bob)), mapper.ErrInvalid, "cycle")
	wantEqual(t, strings.Contains(fmt.Sprint(bob), "<cycle>"), true)
}

func TestUnmarshalledFieldsAreLoadedButNotSet(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := populate(t, db)
		var bob person
		ok(t, json.Unmarshal([]byte(`{"ID":2,"AddressKeys":[1],"Addresses":[{"ID":1,"Street":"sent"}],"FriendKey":1,"Friend":null}`), &bob))
		ok(t, people.Put(t.Context(), &bob))
		wantEqual(t, streets(fetch(t, people.With("Homes"), 2).Homes), "a")
		ok(t, people.Saving("Addresses", "Friend").Put(t.Context(), &bob))
		wantEqual(t, streets(fetch(t, people.With("Homes"), 2).Homes), "sent")
		wantEqual(t, loaded(t, &bob.Friend).Name, "Ada")
	})
}

func TestAFieldFetchedForASiblingSeesLaterWrites(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		people := populate(t, db)
		all := fetchAll(t, people)
		loaded(t, &all[0].Addresses)[1].Street = "new"
		ok(t, people.Saving("Addresses").Put(ctx, all[0]))
		wantEqual(t, streets(loaded(t, &all[1].Addresses)), "new")
		ok(t, people.Saving("Addresses").Put(ctx, all[1]))
		wantEqual(t, streets(fetch(t, people.With("Homes"), 1).Homes), "bnewb")
	})
}

func TestAFieldFetchedForASiblingAgesOnASharedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		ours, err := mapper.New(t.Context(), store.Shared())
		ok(t, err)
		theirs, err := mapper.New(t.Context(), store.Shared())
		ok(t, err)
		all := fetchAll(t, populate(t, ours))
		loaded(t, &all[0].Addresses)
		addresses, err := mapper.Register[address, int64](t.Context(), theirs)
		ok(t, err)
		ok(t, addresses.Put(t.Context(), &address{ID: 1, Street: "new"}))
		time.Sleep(time.Second)
		wantEqual(t, streets(loaded(t, &all[1].Addresses)), "new")
	})
}
