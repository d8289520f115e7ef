package mappersuite_test

import (
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestSavingWritesAGraphAndSetsItsKeys(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := register[person, int64](t, db)
		home := &address{Street: "a", Country: &country{Code: "cz"}}
		ada := &person{Name: "Ada"}
		bob := &person{Name: "Bob", Homes: []*address{home}}
		ada.Addresses.Set([]*address{home, {Street: "b"}, home})
		ok(t, people.Saving("Addresses.Country", "Homes").Insert(t.Context(), ada, bob))
		wantEqual(t, []any{ada.AddressKeys, bob.AddressKeys, home.CountryCode}, []any{[]int64{1, 2, 1}, []int64{1}, "cz"})
		wantEqual(t, loaded(t, &ada.Addresses)[0] == home, true)
		got := fetch(t, people.With("Homes.Country"), ada.ID)
		wantEqual(t, []string{streets(got.Homes), got.Homes[0].Country.Code}, []string{"aba", "cz"})

		// Put replaces a related record whole.
		ok(t, people.Saving("Homes").Put(t.Context(), &person{Homes: []*address{{ID: 1, Street: "c"}}}))
		got = fetch(t, people.With("Homes"), bob.ID)
		wantEqual(t, []string{streets(got.Homes), got.Homes[0].CountryCode}, []string{"c", ""})
	})
}

func TestOnlySavingWritesRelatedRecords(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := populate(t, db)
		bob := fetch(t, people.With("Homes.Country", "Addresses"), 2)
		ok(t, register[address, int64](t, db).Put(t.Context(), &address{ID: 1, Street: "elsewhere"}))
		ok(t, people.Put(t.Context(), bob))
		wantEqual(t, streets(fetch(t, people.With("Homes"), 2).Homes), "elsewhere")

		bob.Homes = append(bob.Homes, &address{Street: "unsaved"})
		bob.Homes[0].Country.Name = "off the path"
		ok(t, people.Saving("Homes").Put(t.Context(), bob))
		homes := fetch(t, people.With("Homes.Country"), 2).Homes
		wantEqual(t, []string{streets(homes), homes[0].Country.Name}, []string{"aunsaved", "Czechia"})
		wantEqual(t, streets(loaded(t, &bob.Addresses)), "aunsaved")
	})
}

func TestSavingSkipsWhatIsNotLoadedAndClearsWhatIsEmpty(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		people := populate(t, db).Saving("Homes", "Addresses", "Friend")
		ada := fetch(t, people, 1)
		bob := fetch(t, people, 2)
		ok(t, people.Put(t.Context(), ada))
		wantEqual(t, fetch(t, people, 1).AddressKeys, []int64{2, 9, 1, 0, 2})
		wantEqual(t, *fetch(t, people, 1).FriendKey, 2)

		ada.Homes = []*address{}
		ada.Friend.Set(nil)
		bob.Addresses.Set(nil)
		ok(t, people.Put(t.Context(), ada, bob))
		all := fetchAll(t, people)
		wantEqual(t, []bool{len(all[0].AddressKeys) == 0, all[0].FriendKey == nil, len(all[1].AddressKeys) == 0}, []bool{true, true, true})
		wantCount(t, register[address, int64](t, db), 2)
	})
}

func TestSavingACycleEnds(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		people := register[person, int64](t, db)
		ada := &person{Name: "Ada"}
		bob := &person{Name: "Bob"}
		vain := &person{}
		ada.Friend.Set(bob)
		bob.Friend.Set(ada)
		vain.Friend.Set(vain)
		fails(t, people.Saving("Friend").Put(t.Context(), ada), mapper.ErrInvalid, "field Friend", "Saving")
		ok(t, people.Saving("Friend.Friend.Friend").Put(t.Context(), ada, vain))
		wantEqual(t, []int64{*ada.FriendKey, *bob.FriendKey, *vain.FriendKey}, []int64{bob.ID, ada.ID, vain.ID})
		wantCount(t, people, 3)
	})
}

func TestCopiesOfOneRecordMustAgree(t *testing.T) {
	type digest struct {
		_        struct{}   `kv:"entity=digests"`
		ID       int        `kv:"key"`
		Keys     []int      `kv:"ref=articles"`
		Articles []*article `kv:"join=Keys"`
	}
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		digests := register[digest, int](t, db).With("Articles").Saving("Articles")
		a := &article{}
		ok(t, digests.Put(t.Context(), &digest{ID: 1, Articles: []*article{a, a}}))
		d := fetch(t, digests, 1)
		ok(t, digests.Put(t.Context(), d))
		wantEqual(t, d.Articles, []*article{{ID: 1, Version: 2}, {ID: 1, Version: 2}})

		d.Articles[1].Title = "changed"
		fails(t, digests.Put(t.Context(), d), mapper.ErrInvalid, "articles 1", "two copies")
		wantEqual(t, []int{d.Articles[0].Version, d.Articles[1].Version}, []int{2, 2})
		fails(t, digests.Put(t.Context(), &digest{ID: 2, Articles: []*article{a}}), mapper.ErrConflict, "articles 1")
		wantMissing(t, digests, 2)
	})
}

func TestTwoJoinsOfOneRefMustAgree(t *testing.T) {
	db, _ := mockedDB(t)
	people := populate(t, db).With("Homes", "Addresses").Saving("Homes", "Addresses")
	bob := fetch(t, people, 2)
	ok(t, people.Put(t.Context(), bob))
	bob.Addresses.Set([]*address{{Street: "new"}})
	fails(t, people.Put(t.Context(), bob), mapper.ErrInvalid, "Homes", "Addresses", "AddressKeys")
	wantEqual(t, bob.AddressKeys, []int64{1})
}

func TestSavingRefusesBadRelatedRecords(t *testing.T) {
	db, store := mockedDB(t)
	people := register[person, int64](t, db).Saving("Homes.Country")
	fails(t, people.Put(t.Context(), &person{Homes: []*address{{}, nil}}), mapper.ErrInvalid, "field Homes", "nil")
	fails(t, people.Put(t.Context(), &person{Homes: []*address{{Country: &country{}}}}), mapper.ErrInvalid, "countries", "field Code", "zero")
	wantEqual(t, store.Calls().Count(mock.Commit), 0)
}

func TestAFailedSaveRestoresTheGraphForAnotherTry(t *testing.T) {
	db, store := mockedDB(t)
	people := register[person, int64](t, db)
	home := &address{Street: "a", Country: &country{Code: "cz"}}
	ada := &person{}
	ada.Addresses.Set([]*address{home})
	store.On(mock.Commit).Fail(nil)
	fails(t, people.Saving("Addresses.Country").Put(t.Context(), ada), mock.ErrInjected)
	wantEqual(t, []any{ada.ID, ada.AddressKeys, home.ID, home.CountryCode}, []any{int64(0), []int64(nil), int64(0), ""})
	fails(t, people.Put(t.Context(), ada), mapper.ErrInvalid, "field Addresses") // it is still unsaved

	store.On(mock.Commit).FailAfter(nil)
	fails(t, people.Saving("Addresses.Country").Put(t.Context(), ada), mapper.ErrUnknownOutcome)
	wantEqual(t, ada.AddressKeys, []int64{home.ID})
	store.ResetCalls()
	ok(t, people.Saving("Addresses.Country").Put(t.Context(), ada))
	wantCalls(t, store, "commit addresses,countries,people 3")
	wantCount(t, people, 1)
	wantCount(t, register[address, int64](t, db), 1)
}

func TestSavingSetsAKeyThatIsARefButModifyCannotMoveIt(t *testing.T) {
	type profile struct {
		_      struct{} `kv:"entity=profiles"`
		Key    int64    `kv:"key,ref=people"`
		Person *person  `kv:"join=Key"`
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		profiles := register[profile, int64](t, db).With("Person").Saving("Person")
		p := &profile{Person: &person{}}
		ok(t, profiles.Put(t.Context(), p))
		wantEqual(t, p.Key, p.Person.ID)
		ok(t, errorOf(profiles.Modify(t.Context(), p.Key, func(p *profile) error { p.Person.Name = "Ada"; return nil })))
		fails(t, errorOf(profiles.Modify(t.Context(), p.Key, func(p *profile) error { p.Person = &person{}; return nil })), mapper.ErrInvalid, "change the key")
		wantCount(t, profiles, 1)
		wantEqual(t, fetch(t, profiles, p.Key).Person.Name, "Ada")
	})
}
