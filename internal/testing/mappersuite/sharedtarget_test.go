package mappersuite_test

import "testing"

func TestAJoinAsksOnceForARecordThatManyShare(t *testing.T) {
	db, store := mockedDB(t)
	addresses := register[address, int64](t, db)
	ok(t, register[country, string](t, db).Put(t.Context(), &country{Code: "cz", Name: "Czechia"}))
	qImport(t, addresses, 5000, func(int) *address { return &address{CountryCode: "cz"} })
	store.ResetCalls()
	found := fetchAll(t, addresses.With("Country"))
	wantCalls(t, store, "scan addresses 1; get countries 1")
	copies := map[*country]bool{}
	for _, a := range found {
		wantEqual(t, a.Country.Name, "Czechia")
		copies[a.Country] = true
	}
	wantEqual(t, len(copies), 5000)
}
