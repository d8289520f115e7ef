package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// walk returns the keys of all pages, in the order of the table. It goes backwards from the cursor "last".
func walk(c *client, cursor string, params ...string) (keys []string) {
	backwards := cursor != ""
	for {
		page := get[table](c, "rows", append([]string{"limit", "17", "cursor", cursor}, params...)...)
		if backwards {
			keys = append(page.keys(), keys...)
			cursor = page.Previous
		} else {
			keys = append(keys, page.keys()...)
			cursor = page.Next
		}
		if cursor == "" {
			return keys
		}
	}
}

func TestPagesAgreeWithTheMapperBothWaysBesideAWriter(t *testing.T) {
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		s := newShop(t, db)
		s.keepWriting(t)
		filters := map[string][]mapper.Cond{
			"":                      nil,
			"Status=paid":           {mapper.Eq("Status", "paid")},
			"Items>4":               {mapper.Gt("Items", 4)},
			"Customer.Country=Peru": {mapper.In("CustomerID", 1, 3, 5)},
		}
		for where, conds := range filters {
			for _, orderBy := range [][]string{nil, {"-ID"}, {"Status"}, {"-Items"}, {"Status", "-Items"}} {
				orders, err := s.orders.Where(conds...).OrderBy(orderBy...).List(t.Context())
				check(t, err)
				var want []string
				for _, o := range orders {
					want = append(want, fmt.Sprint(o.ID))
				}
				params := []string{"entity", "orders"}
				if where != "" {
					params = append(params, "where", where)
				}
				for _, field := range orderBy {
					params = append(params, "order", field)
				}
				equal(t, walk(s.client, "", params...), want)
				equal(t, walk(s.client, "last", params...), want)
				equal(t, get[count](s.client, "count", params...).Count, len(want))
			}
		}
	})
}

func TestAPageLeadsBackToTheOneBefore(t *testing.T) {
	s := newShop(t, onStore(t, mock.NewStore()))
	page := func(cursor string) table {
		return get[table](s.client, "rows", "entity", "orders", "order", "-Status", "limit", "9", "cursor", cursor)
	}
	first := page("")
	second := page(first.Next)
	again := page(second.Previous)
	equal(t, again.keys(), first.keys())
	equal(t, again.Previous, "")
	equal(t, page(again.Next).keys(), second.keys())
	s.getFails("invalid", "rows", "entity", "orders", "cursor", first.Next)
}

func TestNoPageReadsMoreThanTheFirst(t *testing.T) {
	db := onStore(t, mock.NewStore())
	s := fillShop(t, db, 2000)
	s.client = serve(t, db, false)
	for _, params := range [][]string{{}, {"order", "-Status"}, {"where", "Status=shipped"}} {
		params = append(params, "entity", "orders", "limit", "10")
		last := get[table](s.client, "rows", append(params, "cursor", "last")...)
		before := get[table](s.client, "rows", append(params, "cursor", last.Previous)...)
		for _, cursor := range []string{"", "last", last.Previous, before.Next} {
			if n := scannedBy(t, db, append(params, "cursor", cursor)); n == 0 || n > 40 {
				t.Errorf("%v from %q scanned %d entries", params, cursor, n)
			}
		}
	}
}

func scannedBy(t *testing.T, db *mapper.DB, params []string) int64 {
	s := newServer(db, false)
	httpRequest, err := http.NewRequestWithContext(t.Context(), http.MethodGet, at("rows", params...), nil)
	check(t, err)
	r, err := newRequest(httpRequest)
	check(t, err)
	ctx := txn.WithMeter(t.Context(), &r.progress.read)
	check(t, r.loadCatalog(t.Context(), s.db))
	_, err = s.rows(ctx, r)
	check(t, err)
	r.progress.counting.Wait()
	return r.progress.read.Load()
}

func TestThePlanSaysWhereAnIndexIsLacking(t *testing.T) {
	s := newShop(t, onStore(t, mock.NewStore()))
	for _, c := range []struct {
		params          []string
		fullScan, sorts bool
		text            string
	}{
		{nil, false, false, "scan all records"},
		{[]string{"where", "Status=paid"}, false, false, "Status"},
		{[]string{"where", "Items=3"}, true, false, "filter"},
		{[]string{"order", "Total"}, true, true, "sort by Total"},
	} {
		params := append([]string{"entity", "orders"}, c.params...)
		plan := get[table](s.client, "rows", params...).Plan
		equal(t, []bool{plan.FullScan, plan.Sorts}, []bool{c.fullScan, c.sorts})
		contains(t, plan.Text, c.text)
		equal(t, get[untyped.Outline](s.client, "plan", params...), plan)
	}
}

func TestLargeValuesAreCut(t *testing.T) {
	type file struct {
		_     struct{} `kv:"entity=files"`
		ID    int      `kv:"key"`
		Text  string
		Data  []byte
		Lines []string
	}
	db := onStore(t, mock.NewStore())
	large := &file{ID: 1, Text: strings.Repeat("ž", 100_000), Data: make([]byte, 2<<20), Lines: slices.Repeat([]string{"line"}, 300_000)}
	files := register[file, int](t, db, large, &file{ID: 2, Text: strings.Repeat("ž", maxCell)})
	c := serve(t, db, true)

	rows := get[table](c, "rows", "entity", "files").Rows
	equal(t, rows[0].Cells[1], cell{Text: new(strings.Repeat("ž", maxCell)), Cut: true})
	equal(t, rows[0].Cells[2], cell{Text: new(strings.Repeat("A", maxCell)), Cut: true})
	equal(t, rows[0].Cells[3], cell{Text: new("(1500005 bytes)"), Cut: true})
	equal(t, rows[1].Cells[1].Cut, false)

	rec := get[record](c, "record", "entity", "files", "key", "1")
	equal(t, rec.field("Text").Editor, nil)
	equal(t, rec.JSON, "")
	result[record](t, c.submit(http.MethodPatch, rec.path(), rec.Revision, "Lines", `["one"]`).last())
	stored, err := files.Get(t.Context(), 1)
	check(t, err)
	large.Lines = []string{"one"}
	equal(t, stored, large)
}

func TestADamagedRecordHidesNoOther(t *testing.T) {
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		s := newShop(t, db)
		damage(t, db, "customers", 2)

		for _, cursor := range []string{"", "last"} {
			page := get[table](s.client, "rows", "entity", "customers", "cursor", cursor)
			equal(t, page.keys(), []string{"1", "2", "3", "4", "5"})
			contains(t, page.Rows[1].Error, "customers 2")
			equal(t, *page.Rows[2].Cells[1].Text, "Customer 3")
		}
		equal(t, s.getFails("damaged", "rows", "entity", "customers", "where", "Name^=C").Key, "2")
		s.getFails("damaged", "record", "entity", "customers", "key", "2")
		equal(t, get[record](s.client, "record", "entity", "orders", "key", "2").Refs[0].Links, []link{{Entity: "customers", Key: "2"}})

		result[deleted](t, s.open(http.MethodDelete, at("record", "entity", "customers", "key", "2", "cascade", "true"), nil).last())
		equal(t, get[table](s.client, "rows", "entity", "customers").keys(), []string{"1", "3", "4", "5"})
	})
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	s := newShop(t, onStore(t, mock.NewStore()))
	for _, c := range []struct{ path, kind, cause string }{
		{at("rows"), "invalid", "entity is missing"},
		{at("rows", "entity", "order"), "not_found", "did you mean orders"},
		{at("rows", "entity", "orders", "limit", "501"), "invalid", "from 1 to 500"},
		{at("rows", "entity", "orders", "where", "Items=many"), "invalid", "Items"},
		{at("rows", "entity", "orders", "where", "Placed>2024-01-01"), "invalid", "end it with Z"},
		{at("rows", "entity", "orders", "order", "Nope"), "invalid", "Nope"},
		{at("rows", "entity", "orders", "cursor", "x"), "invalid", "cursor"},
		{at("rows", "entity", "orders") + "&where=%zz", "invalid", "malformed"},
		{at("rows", "entity", "orders") + strings.Repeat("&where=ID>1", maxTerms+1), "too_large", "32 conditions"},
		{at("rows", "entity", strings.Repeat("x", maxQuery)), "too_large", "64 KiB"},
		{at("record", "entity", "orders", "key", "999"), "not_found", "orders 999"},
		{at("record", "entity", "orders", "key", "~*"), "invalid", "base64"},
		{at("groups", "entity", "orders"), "invalid", "by is missing"},
		{at("groups", "entity", "orders", "by", "Status", "sum", "Note"), "invalid", "needs a number"},
		{at("groups", "entity", "orders", "by", "Status", "period", "day"), "invalid", "only a time"},
		{at("groups", "entity", "orders", "by", "Placed", "period", "week"), "invalid", "no period"},
		{at("groups", "entity", "orders", "by", "Placed", "zone", "Mars"), "invalid", "Mars"},
		{at("changes", "entity", "customers"), "no_changes", `kv:"entity=customers,changes"`},
		{at("verify"), "not_found", "no GET /api/verify"},
	} {
		contains(t, s.open(http.MethodGet, c.path, nil).fails(c.kind).Message, c.cause)
	}
}
