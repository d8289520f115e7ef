package browsersuite

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestBrowsingByKeyboardAlone(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, false))
	b.focuses("td")
	b.press("?")
	b.sees("dialog", "Keyboard shortcuts")
	b.press(kb.Escape)
	b.focuses("td")

	b.press("k", chromedp.ModifierCtrl)
	b.focuses("#palette-input")
	b.press("ord" + kb.Enter)
	b.focuses("#cell-1-0")
	b.press("]")
	b.startsWithKey("51")
	b.press(kb.ArrowUp + kb.End + kb.ArrowLeft + kb.Enter)
	b.focuses("#cell-0-5[aria-sort=ascending]")

	b.press("/Sta" + kb.ArrowDown + kb.Enter + kb.ArrowDown + kb.Enter)
	b.hasValue("#filter", "Status=")
	b.press("new" + kb.Enter)
	b.matches(20)
	b.focuses("#filter")
	b.press(kb.Escape + "t" + kb.ArrowDown + kb.ArrowRight)
	b.focuses("#cell-2-1")
	b.press("f")
	b.matches(5)
	b.press(kb.Enter)
	b.sees("h1", "customers / 9")

	b.press("d")
	b.sees(".box", "orders")
	b.press("t" + kb.ArrowDown)
	b.sees(".diagram-details h2", "orders")
	b.counts(".line.near", 2)
	b.press(kb.Enter)
	b.focuses("#cell-1-0")
	b.press("3")
	b.sees(".bar")
	b.press("v")
	b.focuses("#start")
	b.press(kb.Enter)
	b.sees(".notice", "No problems found")
}

func TestEditingByKeyboardAlone(t *testing.T) {
	shop := newShop(t)
	b := signedIn(t, serve(t, shop.db, true))
	b.press("k", chromedp.ModifierCtrl)
	b.press("orders 5" + kb.Enter)
	b.sees("#delete")
	b.press("e")
	b.focuses("[name=CustomerID]")
	b.press(kb.Tab + kb.Tab + kb.Tab + "17")
	b.press(kb.Enter, chromedp.ModifierCtrl)
	b.sees(".fields div", "Quantity", "17")
	if got := get(t, shop.orders, 5).Quantity; got != 17 {
		t.Errorf("the quantity is %d", got)
	}

	b.press(kb.Delete)
	b.sees("dialog", "No other record changes")
	b.press(kb.Tab + kb.Enter)
	b.matches(119)
}
