package browsersuite

import (
	"errors"
	"math"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"

	"github.com/kvmap/kvmap/mapper"
)

func TestCreatingARecord(t *testing.T) {
	shop := newShop(t)
	b := signedIn(t, serve(t, shop.db, true))
	b.refusalsExpected = true
	b.visit("#/entity/customers/new")
	b.replace("[name=Name]", "null")
	b.replace("[name=Email]", "ada.novak@example.com")
	b.replace("[name=Tags]", `["a"]`)
	b.replace("[name=Points]", "many")
	b.click("#save")
	b.focuses("[name=Points][aria-invalid=true]")

	b.replace("[name=Points]", "18446744073709551615")
	b.click("#save")
	b.sees("[role=alert]", "Email")
	b.replace("[name=Email]", "z@example.com")
	b.press(kb.Enter)
	b.sees(".fields", "18446744073709551615")
	b.sees("#sidebar a", "customers", "25")

	created, err := shop.customers.Where(mapper.Eq("Email", "z@example.com")).First(t.Context())
	check(t, err)
	want := &Customer{ID: created.ID, Name: "null", Email: "z@example.com", Points: math.MaxUint64, Tags: []string{"a"}}
	if diff := cmp.Diff(want, created); diff != "" {
		t.Error(diff)
	}
}

func TestAConcurrentChangeIsShownAndTypingIsKept(t *testing.T) {
	shop := newShop(t)
	change(t, shop.customers, 1, func(c *Customer) { c.Note = new("one\r\ntwo") })
	b := signedIn(t, serve(t, shop.db, true))
	b.refusalsExpected = true
	b.visit("#/entity/customers/edit?key=1")
	b.replace("[name=Name]", "Mine")
	b.replace("[name=Points]", "5")
	b.replace("[name=Note]", "three\nfour")

	change(t, shop.customers, 1, func(c *Customer) {
		c.Name = "Theirs"
		c.Country = "Ghana"
		c.Points = 9
	})
	b.click("#save")
	b.sees("[role=alert]", "Someone changed this record", "Name, Points")
	b.sees(".clash", "Ada Novak", "Theirs")
	b.hasValue("[name=Name]", "Mine")
	b.hasValue("[name=Country]", "Ghana")
	if got := get(t, shop.customers, 1).Name; got != "Theirs" {
		t.Fatalf("the first save wrote the name %q", got)
	}

	b.click(".input-row:has([name=Points]) .clash button")
	b.click("#save")
	b.sees(".fields", "Mine")
	want := &Customer{ID: 1, Name: "Mine", Email: "ada.novak@example.com", Country: "Ghana", Points: 9, Note: new("three\r\nfour")}
	if diff := cmp.Diff(want, get(t, shop.customers, 1)); diff != "" {
		t.Error(diff)
	}

	b.visit("#/entity/customers/edit?key=1")
	b.click("[aria-label='Note is null']")
	b.click("#save")
	b.sees(".fields div", "Note", "null")

	b.visit("#/entity/customers/edit?key=1")
	b.replace("[name=Name]", "Too late")
	check(t, shop.customers.Delete(t.Context(), 1))
	b.click("#save")
	b.sees("[role=alert]", "Not found")
	b.hasValue("[name=Name]", "Too late")
}

func TestTypingOutlastsAnotherViewAndARefusedToken(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, true))
	b.refusalsExpected = true
	b.visit("#/entity/customers/edit?key=1")
	b.replace("[name=Name]", "Mine")
	b.visit("#/diagram")
	b.visit("#/entity/customers/edit?key=1")
	b.hasValue("[name=Name]", "Mine")

	b.run("sessionStorage.setItem(sessionStorage.key(0), 'expired')")
	b.click("#save")
	b.focuses("#token")
	b.press(token + kb.Enter)
	b.hasValue("[name=Name]", "Mine")
	b.click("#save")
	b.sees(".fields", "Mine")
}

func TestDeletingSaysWhatItReachesAndNoticesAChange(t *testing.T) {
	shop := newShop(t)
	b := signedIn(t, serve(t, shop.db, true))
	b.refusalsExpected = true
	b.visit("#/entity/customers/record?key=1")
	b.click("#delete")
	b.sees("dialog", "deletes 5 records of orders")
	change(t, shop.customers, 1, func(c *Customer) { c.Name = "Renamed" })
	b.click("#confirm")
	b.sees("dialog", "It was not deleted")

	b.click("dialog .notice button")
	b.sees(".fields", "Renamed")
	b.click("#delete")
	b.click("#confirm")
	b.matches(23)
	if _, err := shop.orders.Get(t.Context(), 1); !errors.Is(err, mapper.ErrNotFound) {
		t.Errorf("getting the customer's order gave %v", err)
	}
}

func TestWithoutWritesNothingOffersThem(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, false))
	b.sees("#mode", "Read-only")
	for fragment, loaded := range map[string]string{
		"#/entity/orders":              "#position",
		"#/entity/orders/record?key=1": ".fields",
		"#/entity/orders/edit?key=1":   ".empty",
		"#/entity/orders/new":          ".empty",
	} {
		b.visit(fragment)
		b.sees(loaded)
		b.counts("#delete, #save, a[href$='/new'], a[href*='/edit']", 0)
	}
}
