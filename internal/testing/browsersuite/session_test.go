package browsersuite

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestSigningInAndOut(t *testing.T) {
	s := serve(t, newShop(t).db, false)
	b := firstTab(t, s)
	b.refusalsExpected = true
	b.do(chromedp.Navigate(s.url + "#/entity/products"))
	b.focuses("#token")
	b.press("wrong" + kb.Enter)
	b.sees("[role=alert]", "not accepted")
	b.focuses("#token")
	b.press(token + kb.Enter)
	b.sees("td", "Kettle")

	other := secondTab(t, s)
	other.do(chromedp.Navigate(s.url + "#/entity/customers/record?key=2"))
	other.sees("dd", "Bruno Okafor")
	other.until("localStorage.length === 0 && document.cookie === ''")

	other.click("[aria-label='Sign out']")
	b.sees("h1", "Sign in")
	b.until("sessionStorage.length === 0")
}

func TestAViewSurvivesReloadAndBack(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, false))
	b.until("location.hash === '#/'")
	b.visit("#/entity/orders?where=Status%3Dshipped&order=-ID&limit=25")
	b.startsWithKey("120")
	b.click("#page-next")
	b.sees("#position", "26–50 of 60 records")
	b.do(chromedp.Reload())
	b.sees("#position", "26–50 of 60 records")
	b.startsWithKey("70")
	b.run("history.back()")
	b.startsWithKey("120")
}

func TestAnOvertakenRequestIsCancelled(t *testing.T) {
	s := serve(t, newShop(t).db, false)
	b := signedIn(t, s)
	slow := s.hold("rows?entity=orders")
	b.visit("#/entity/orders?where=Quantity%3D2")
	b.sees("[aria-busy] progress")
	b.sees(".plan", "Full scan")

	b.visit("#/entity/products")
	b.sees("td", "Kettle")
	b.eventually("the request to be cancelled", slow.cancelled.Load)
	b.sees("h1", "products")
	b.counts("progress, [role=alert]", 0)
}

func TestAViewRecoversFromALostConnection(t *testing.T) {
	s := serve(t, newShop(t).db, false)
	b := signedIn(t, s)
	b.refusalsExpected = true
	s.disconnect()
	b.visit("#/entity/products")
	b.sees("#offline")
	b.sees(".notice", "No connection")
	s.reconnect()
	b.sees("td", "Kettle")
	b.counts("#offline", 0)
}

func TestAnEmptyStoreAndUnknownAddresses(t *testing.T) {
	b := signedIn(t, serve(t, emptyDB(t), false))
	b.sees(".empty", "The store is empty")
	for fragment, want := range map[string]string{
		"#/diagram":      "The store is empty",
		"#/entity/users": "no entity named users",
		"#/entity/%zz":   "no entity named %zz",
		"#/constructor":  "No such view",
	} {
		b.visit(fragment)
		b.sees(".empty", want)
	}
}
