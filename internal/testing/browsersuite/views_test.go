package browsersuite

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kvmap/kvmap/mapper"
)

func TestEntitiesAndTheirFields(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, false))
	b.sees("main tr", "orders", "120", "customers, products")
	b.sees("#sidebar a", "customers", "24")
	b.visit("#/entity/customers/fields")
	b.sees("[aria-label=Fields] tr", "Points", "uint64")
	b.sees("[aria-label=Indexes] tr", "Country", "not unique")
	b.sees("[aria-label='Referred to by'] tr", "orders", "CustomerID", "cascade")
}

func TestFilteringSortingAndPaging(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, false))
	b.refusalsExpected = true
	b.visit("#/entity/orders")
	b.sees("#position", "1–50 of 120 records")
	b.click("#page-last")
	b.sees("#position", "71–120 of 120")
	b.click("#page-previous")
	b.sees("#position", "21–70 of 120")
	b.startsWithKey("21")

	b.replace("#filter", "Quantity>=4")
	b.press(kb.Enter)
	b.matches(30)
	b.sees(".plan", "Full scan")
	b.click("#cell-0-5 button")
	b.sees("th[aria-sort=ascending]", "Total")
	b.click("#cell-0-5 button")
	b.startsWithKey("120")

	b.click(".chip button")
	b.press(kb.Backspace + "3" + kb.Enter)
	b.matches(60)
	b.counts(".chip", 1)
	b.press("Status=none" + kb.Enter)
	b.sees(".empty", "No records match")
	b.click("[aria-label='Remove the filter Status=none']")
	b.matches(60)
	b.press(kb.Backspace)
	b.matches(120)
	b.press("Status=new" + kb.Enter)
	b.matches(20)
	b.sees(".plan", "Indexed")

	b.replace("#filter", "Colour=red")
	b.press(kb.Enter)
	b.sees("[role=alert]", "Colour")
}

func TestReferencesLeadBothWays(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, false))
	b.refusalsExpected = true
	b.visit("#/entity/orders/record?key=2")
	b.click(".fields a[title='customers 8']")
	b.sees(".fields", "hiro.okafor@example.com")
	b.sees(".referrer header", "orders", "5 records")
	b.click(".referrer header > a")
	b.sees(".chip", "CustomerID=8")
	b.startsWithKey("2")

	b.visit("#/entity/products/record?key=1")
	b.sees(".referrer", "No index")
	b.click(".referrer button")
	b.sees(".referrer header", "20 records")

	b.visit("#/entity/orders/record?key=999")
	b.sees("[role=alert]", "Not found")
}

func TestAChartAgreesWithItsTableAndItsRecords(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, false))
	b.visit("#/entity/orders/chart")
	b.sees(".chart tr", "shipped", "60")
	b.counts(".bar", 3)
	b.until(`(([shipped, , fresh]) => Math.abs(shipped.offsetWidth / fresh.offsetWidth - 3) < 0.1)(document.querySelectorAll(".bar"))`)
	b.click(".chart td a")
	b.matches(60)

	b.visit("#/entity/orders/chart?by=Placed&sum=Total")
	b.counts(".upright .bar", 5)
	b.sees(".chart tr", "Total", "120", "10,981.8")

	b.visit("#/entity/orders/chart?by=Placed&period=day&where=ID%3C%3D11")
	b.counts(".chart td a", 11)
	b.counts(".bar", 13)
}

func TestChangesArriveWithNoGapAcrossALostConnection(t *testing.T) {
	shop := newShop(t)
	s := serve(t, shop.db, false)
	b := signedIn(t, s)
	b.refusalsExpected = true
	b.visit("#/entity/customers/changes")
	b.sees(".empty", "keeps no log")
	b.visit("#/entity/orders/changes")
	b.sees("#feed-state", "Live")
	change(t, shop.orders, 3, func(o *Order) { o.Status = "returned" })
	b.sees(".change", "Changed", "Status", "new → returned")
	b.counts(".change dt", 1)

	s.disconnect()
	b.sees("#feed-state", "Reconnecting")
	check(t, shop.orders.Delete(t.Context(), 4))
	s.reconnect()
	b.sees(".change:first-child", "Deleted", "shipped")
	b.counts(".change", 2)
}

func TestVerifyGoesOnBehindOtherViews(t *testing.T) {
	shop := newShop(t)
	s := serve(t, shop.db, false)
	b := signedIn(t, s)
	b.visit("#/verify")
	b.click("#start")
	b.sees(".notice", "No problems found")

	change(t, shop.orders, 7, func(o *Order) { o.ProductID = 99 })
	slow := s.hold("api/verify")
	b.click("#start")
	b.sees("progress")
	b.visit("#/diagram")
	close(slow.release)
	b.visit("#/verify")
	b.sees(".notice", "Found 1 problem")
	b.sees("[aria-label=Problems] a[title='orders 7']")
}

func TestABackupDownloadsAsAStore(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, false))
	dir := t.TempDir()
	_, err := chromedp.CallBrowser(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	check(t, err)
	b.visit("#/backup")
	b.click("#start")
	b.sees(".notice", "The backup is complete")

	var files []string
	b.eventually("the download", func() bool {
		files, err = filepath.Glob(filepath.Join(dir, "*.db"))
		return err == nil && len(files) == 1
	})
	restored, err := mapper.Open(t.Context(), files[0])
	check(t, err)
	defer restored.Close()
	if last := get(t, register[Customer, int64](t, restored), 24); last.Name != "Hiro Silva" {
		t.Errorf("the backup has %+v", last)
	}
}

// The layout runs on 100 entities with a hub, cycles, self-references, doubled references, and some with none.
func TestNoBoxOfALargeDiagramCoversAnotherOrALine(t *testing.T) {
	b := signedIn(t, serve(t, emptyDB(t), false))
	b.run(`import("./assets/diagram/layout.js").then(({ layOut, boxHeight }) => {
		const entities = Array.from({ length: 100 }, (_, i) => ({ name: i, width: 132 + i % 5 * 20 }));
		const references = entities.slice(0, 90).flatMap(({ name }) =>
			[name >> 1, name % 3 ? null : 0, name % 11 ? null : (name * 7 + 5) % 90].filter((to) => to !== null).map((to) => ({ from: name, to })));
		const { width, height, boxes, lines } = layOut(entities, references);
		const covers = (box, x, y, reach) => Math.abs(box.x - x) < box.width / 2 + reach - 1 && Math.abs(box.y - y) < boxHeight / 2 - 1;
		const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
		const isCovered = (line) => {
			path.setAttribute("d", line.path);
			const step = path.getTotalLength() / 16;
			return Array.from({ length: 16 }, (_, i) => path.getPointAtLength(i * step)).some(({ x, y }) => boxes.some((box) => covers(box, x, y, 0)));
		};
		document.title = [
			boxes.filter((a) => a.x > 0 && a.x < width && a.y > 0 && a.y < height).length + " inside",
			boxes.filter((a) => boxes.some((b) => a !== b && covers(a, b.x, b.y, b.width / 2))).length + " overlap",
			references.length - lines.length + " lines missing",
			lines.filter(isCovered).length + " covered",
		].join(", ");
	})`)
	b.until("document.title === '100 inside, 0 overlap, 0 lines missing, 0 covered'")
}

var shopViews = map[string]string{
	"#/":                              "main td",
	"#/diagram":                       ".box",
	"#/verify":                        "#start",
	"#/backup":                        "#start",
	"#/entity/orders?where=ID%3E1":    "#position",
	"#/entity/orders/fields":          "main td",
	"#/entity/orders/chart":           ".bar",
	"#/entity/orders/changes":         "#pause",
	"#/entity/customers/record?key=1": ".referrer td",
	"#/entity/customers/edit?key=1":   "#save",
	"#/entity/customers/new":          "#save",
}

func TestEveryViewFitsANarrowWindowAndNamesItsControls(t *testing.T) {
	b := signedIn(t, serve(t, newShop(t).db, true))
	b.do(chromedp.EmulateViewport(360, 700))
	b.click("[aria-label=Menu]")
	b.click(".entity-links a")
	b.sees("h1", "customers")
	for fragment, loaded := range shopViews {
		b.visit(fragment)
		b.sees(loaded)
		b.until("[document.documentElement, view].every(e => e.scrollWidth <= e.clientWidth)")
		b.until(`[...document.querySelectorAll("a, button, input, select, textarea, table")].every(e =>
			e.ariaLabel || e.labels?.length || e.matches("a, button") && (e.title || e.textContent.trim()))`)
	}
}

func TestTheThemeIsKept(t *testing.T) {
	b := signedIn(t, serve(t, emptyDB(t), false))
	background := "getComputedStyle(document.body).backgroundColor"
	b.until(fmt.Sprintf("%s === 'rgb(255, 255, 255)'", background))
	b.click("[aria-label='Switch between light and dark']")
	b.do(chromedp.Reload())
	b.until(fmt.Sprintf("%s === 'rgb(20, 23, 29)'", background))
}
