package browsersuite

import (
	"math"
	"net/url"
	"testing"
)

const markup = `<marquee>a & "b"</marquee> #/?%`

// Note gets markup in its key, its label, and a map's key. Register refuses it in the names of entities and fields.
type Note struct {
	_      struct{} `kv:"entity=notes,changes"`
	ID     string   `kv:"key"`
	Title  string   `kv:"index"`
	Parent *string  `kv:"ref=notes,index"`
	Size   int64
	Labels map[string]string
}

func TestStoredTextStaysTextAndNumbersStayExact(t *testing.T) {
	db := emptyDB(t)
	register[Note, string](t, db, &Note{ID: markup, Title: markup, Parent: new(markup), Size: math.MaxInt64, Labels: map[string]string{markup: markup}})
	b := signedIn(t, serve(t, db, true))
	b.refusalsExpected = true
	showsAsText := func(selector string, texts ...string) {
		t.Helper()
		b.sees(selector, texts...)
		b.counts("marquee", 0)
	}
	const size = "9223372036854775807"
	const notes = "#/entity/notes"

	b.visit("#/entity/" + url.PathEscape(markup))
	showsAsText(".empty", markup)
	b.visit(notes + "/chart?by=" + url.QueryEscape(markup))
	showsAsText("select", markup)
	showsAsText("[role=alert]")
	b.visit(notes + "?where=" + url.QueryEscape(markup))
	showsAsText(".chip", markup)
	showsAsText("[role=alert]")
	b.visit(notes + "/chart?by=Title&sum=Size")
	showsAsText(".chart tr", markup, "9,223,372,036,854,775,807")
	b.visit(notes + "/changes?from=oldest")
	showsAsText(".change", markup, size)
	b.visit(notes)
	showsAsText("tbody tr", markup, size)
	b.click("#cell-1-0 a")
	showsAsText(".fields", markup, size)
	showsAsText(".referrer td", markup)
	b.click("a[href*='/edit']")
	b.hasValue("[name=Title]", markup)
	b.hasValue("[name=Size]", size)
	b.visit(notes + "/record?key=" + url.QueryEscape(markup))
	b.click("#delete")
	showsAsText("dialog h2", markup)
}
