package datafile_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/civil"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/internal/cli/datafile"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type (
	flags  = datafile.Flags
	layout = datafile.TableFlags
	values = datafile.ValueFlags
	schema = datafile.SchemaFlags
)

func importText(t *testing.T, store stores.Store, text string, f flags) (remarks []string, _ error) {
	f.Entity = "things"
	content := io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
	file, err := datafile.Open("-", content, f, jsondoc.Input{})
	if err != nil {
		return nil, err
	}
	_, err = dump.ImportFrom(t.Context(), core.New(store), file, dump.Options{Entity: f.Entity})
	return file.Remarks, err
}

func add(t *testing.T, store stores.Store, text string, f flags) error {
	_, err := importText(t, store, text, f)
	return err
}

func create(t *testing.T, store stores.Store, text string, f flags) error {
	f.Create = true
	return add(t, store, text, f)
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func entities(t *testing.T, store stores.Store) untyped.Catalog {
	all, err := untyped.Load(t.Context(), core.New(store))
	ok(t, err)
	return all
}

// records returns those of the only entity as JSON, with nothing between them.
func records(t *testing.T, store stores.Store) string {
	e := entities(t, store)[0]
	var text []byte
	ok(t, e.Each(t.Context(), func(d untyped.Document) (err error) {
		text, err = jsondoc.AppendForDisplay(text, e.Type, d.Value)
		return err
	}))
	return string(text)
}

func gzipped(t *testing.T, text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, text)
	ok(t, errors.Join(err, w.Close()))
	return out.String()
}

func TestFilesAsPeopleSaveThemGiveTheSameRecords(t *testing.T) {
	const (
		clean = "id,zip,price,day\n1,01234,1234.50,2024-01-31\n2,60200,-0.10,2024-02-01\n"
		array = `[{"id":1,"zip":"01234","price":1234.50,"day":"2024-01-31"},{"id":2,"zip":"60200","price":-0.10,"day":"2024-02-01"}]`
		want  = `{"id":1,"zip":"01234","price":"1234.50","day":"2024-01-31"}{"id":2,"zip":"60200","price":"-0.10","day":"2024-02-01"}`
	)
	for name, text := range map[string]string{
		"clean":            clean,
		"gzip":             gzipped(t, clean),
		"tabs":             strings.ReplaceAll(clean, ",", "\t"),
		"spaces":           strings.ReplaceAll(clean, ",", ", "),
		"carriage returns": strings.ReplaceAll(clean, "\n", "\r"),
		"last delimiter":   strings.ReplaceAll(clean, "\n", ",\n"),
		"titles":           "Prices, by day\nMarch,,,\n\n" + clean + ",,,\n\n",
		"joined":           "\ufeff" + strings.Replace(clean, "\n2,", "\n\ufeff\"id\",zip,price,day\n2,", 1),
		"German":           "\ufeffsep=;\r\nid;zip;price;day\r\n1;01234;1.234,50;31.01.2024\r\n;;;\r\n2;60200;-0,10;1.2.2024",
		"American":         "id,zip,price,day\n\"1\",\"01234\",\"1,234.50\",1/31/2024\n2,60200,(0.10),2/1/2024\n",
		"array":            array,
		"wrapped":          gzipped(t, `{"count":2,"data":{"rows":`+array+`},"errors":[]}`),
		"in quotes":        `{"id":"1","zip":"01234","price":"1234.50","day":"31 Jan 2024"} {"id":"2","zip":"60200","price":"-0.10","day":"Feb 1, 2024"}`,
	} {
		t.Run(name, func(t *testing.T) {
			made := mock.NewStore()
			ok(t, create(t, made, text, flags{}))
			existing := mock.NewStore()
			ok(t, create(t, existing, "id,zip,price,day\n", flags{Schema: schema{Types: []string{"id=int", "price=decimal", "day=date"}}}))
			ok(t, add(t, existing, text, flags{}))
			if got, added := records(t, made), records(t, existing); got != want || added != want {
				t.Errorf("created %s\nand added %s", got, added)
			}
		})
	}
}

func TestAColumnsTypeHoldsAllOfItsValues(t *testing.T) {
	for cells, want := range map[string]string{
		"1|-2|3.0":                       "int64",
		"1||N/A":                         "*int64",
		"1|12345678901234567890":         "bigint",
		"1|10.00|1e-7":                   "decimal",
		"1.5|-Inf":                       "float64",
		"1|01":                           "string",
		"+420123456789":                  "string",
		"+1.5550123456":                  "string",
		"-850,00|+2.500,00":              "decimal",
		"602 123 456|777 000 111":        "string",
		"1 200 000|12 000 000":           "int64",
		"192.168.100.200|10.100.100.100": "string",
		"1.200.100.200|7":                "int64",
		"1|2-":                           "string",
		"13.1.2024|1.13.2024":            "string",
		"12E3":                           "string",
		"1.5|1,5":                        "string",
		"'123|4":                         "string",
		"NA|Ada":                         "string",
		"TRUE|false":                     "bool",
		"2024-02-30":                     "string",
		"13/01/2024|01/13/2024":          "string",
		"2024-01-01 3:04 PM":             "datetime",
		"2024-01-01T10:00:00+01":         "time",
		"10:00:01":                       "timeofday",
	} {
		store := mock.NewStore()
		ok(t, create(t, store, "k;v\nx;"+strings.ReplaceAll(cells, "|", "\nx;"), flags{}))
		if got := entities(t, store)[0].Type.Field("v").Type.String(); got != want {
			t.Errorf("%s: got %s, want %s", cells, got, want)
		}
	}
}

func TestWhatIsAmbiguousNamesItsLineAndAFlagThatSettlesIt(t *testing.T) {
	for _, c := range []struct {
		text, line, flag string
		settled          flags
		want             string
	}{
		{"a;b\nx;1\ny;1.234", "3", "--decimal", flags{Values: values{Decimal: "comma"}}, `"b":1234}`},
		{"a,b\nx,\"1,234\"", "2", "--decimal", flags{Values: values{Decimal: "comma"}}, `"b":"1.234"}`},
		{"a,b\nx,01/02/2024", "2", "--date-order", flags{Values: values{DateOrder: "dmy"}}, `"2024-02-01"`},
		{"a,b;c\nx,y;z", "1", "--delimiter", flags{Table: layout{Delimiter: ";"}}, `"a_b":"x,y"`},
		{"x,1\ny,2", "1", "--no-header", flags{Table: layout{NoHeader: true}}, `"column1":"x","column2":1`},
		{"a,b\n\"1,2\",1.250", "2", "--decimal", flags{Values: values{Decimal: "point"}}, `"a":"1,2","b":"1.250"`},
		{"1,2,\n3,4,5\n6,7,8", "1", "--no-header", flags{Table: layout{NoHeader: true}}, `"column1":1,`},
		{"Ada,Rome\nBob,Oslo\nCy,Rome", "1", "--no-header", flags{Table: layout{NoHeader: true}}, `"column1":"Ada"`},
		{"ada@example.com\nbob@example.com", "1", "--no-header", flags{Table: layout{NoHeader: true}}, `"column1":"ada@`},
		{"Guests\n\nname\nAda", "1", "--header-line 3", flags{Table: layout{HeaderLine: 3}}, `{"ID":1,"name":"Ada"}`},
		{"# by hand, v2\na,b\nx,y", "1", "--header-line 2", flags{Table: layout{HeaderLine: 2}}, `{"ID":1,"a":"x","b":"y"}`},
		{"a;b\nx;1\ny;2\nSumme;3", "4", "--last-line 3", flags{Table: layout{LastLine: 3}}, `"b":2}`},
		{"a,2020\ny,2", "1", "--header-line 1", flags{Table: layout{HeaderLine: 1}}, `"2020":2`},
		{"a,b\n,kg\nx,1\ny,2", "2", "--first-line 3", flags{Table: layout{FirstLine: 3}}, `{"ID":1,"a":"x","b":1}`},
		{"a,b\nx,1\ny,2\nTotal,3", "4", "--last-line 3", flags{Table: layout{LastLine: 3}}, `"b":2}`},
		{"a,b\n\"x\ny\",1\nz,2\nw", "5", "--short-rows", flags{Table: layout{ShortRows: true}}, `"a":"w","b":null`},
		{"a,b\nx,1\n\"y,2", "3", "--no-quotes", flags{Table: layout{NoQuotes: true}}, `"a":"\"y"`},
		{"a,b\ncaf\xe9,1", "2", "--encoding", flags{Values: values{Encoding: "latin1"}}, `café`},
		{`{"a":[{"x":1}],"b":[{"y":2}]}`, "1", "--array", flags{Values: values{Array: "b"}}, `{"ID":1,"y":2}`},
		{`{"a":{"x":1},"b":{"x":2}}`, "1", "--array .", flags{Values: values{Array: "."}}, `{"ID":1,"a":{"x":1},"b":{"x":2}}`},
		{`{"id":5,"a":[{"x":1}]}`, "1", "--array .", flags{Values: values{Array: "."}}, `{"id":5,"a":[{"x":1}]}`},
	} {
		t.Run(c.flag, func(t *testing.T) {
			store := mock.NewStore()
			err := create(t, store, c.text, flags{})
			if !errors.Is(err, errs.ErrInvalid) || !strings.Contains(err.Error(), "line "+c.line+":") || !strings.Contains(err.Error(), c.flag) {
				t.Fatalf("got %v", err)
			}
			ok(t, create(t, store, c.text, c.settled))
			if got := records(t, store); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestARowThatIsNoRecordIsReported(t *testing.T) {
	for _, c := range []struct{ text, remark, want string }{
		{"Ada,Rome\nBob,Oslo", "line 1 was taken for the header", `{"ID":1,"Ada":"Bob","Rome":"Oslo"}`},
		{"Guests\nname\nAda", "line 1 was taken for the header", `{"ID":1,"Guests":"name"}{"ID":2,"Guests":"Ada"}`},
		{"a,b\n1,2\n,\n\n3,4", "empty rows were left out: 1", `{"ID":1,"a":1,"b":2}{"ID":2,"a":3,"b":4}`},
		{"a,b\n--,---\n1,2\n-,-", "", `{"ID":1,"a":1,"b":2}{"ID":2,"a":null,"b":null}`},
		{"a,b,\n1,2,\n3,4,5\n6,7,8", "", `{"ID":1,"a":1,"b":2,"column3":null}{"ID":2,"a":3,"b":4,"column3":5}{"ID":3,"a":6,"b":7,"column3":8}`},
	} {
		store := mock.NewStore()
		remarks, err := importText(t, store, c.text, flags{Create: true})
		ok(t, err)
		got := strings.Join(remarks, "\n")
		if !strings.HasPrefix(got, c.remark) || c.remark == "" && got != "" || records(t, store) != c.want {
			t.Errorf("%q: got %s, with the remarks %q", c.text, records(t, store), remarks)
		}
	}
}

func TestAnEntitysFieldsSettleWhichRowIsTheHeader(t *testing.T) {
	store := mock.NewStore()
	ok(t, create(t, store, "name\n", flags{}))
	ok(t, add(t, store, "name\nname", flags{}))
	if got := records(t, store); !strings.Contains(got, `"name":"name"`) {
		t.Errorf("got %s", got)
	}
}

func TestKeysAndNames(t *testing.T) {
	for _, c := range []struct {
		text string
		key  []string
		want string
	}{
		{"thing_id,v\n7,a\n3,b", nil, `{"thing_id":3,"v":"b"}{"thing_id":7,"v":"a"}`},
		{"id,v\n7,a\n7,b", nil, `{"RowID":1,"id":7,"v":"a"}{"RowID":2,"id":7,"v":"b"}`},
		{"id,v\n0,a", nil, `{"RowID":1,"id":0,"v":"a"}`},
		{"a,v,b\n0,x,1", []string{"a", "b"}, `{"Key":{"a":0,"b":1},"v":"x"}`},
		{`[{"a":0,"v":"x","b":1}]`, []string{"a", "b"}, `{"Key":{"a":0,"b":1},"v":"x"}`},
		{",a,a,a (b),\nw,x,\"\",,", nil, `{"ID":1,"column1":"w","a":"x","a_2":"","a_b":null}`},
	} {
		store := mock.NewStore()
		ok(t, create(t, store, c.text, flags{Schema: schema{Key: c.key}}))
		if got := records(t, store); got != c.want {
			t.Errorf("%q: got %s", c.text, got)
		}
	}
}

func TestCellsMayHaveTheEscapesOfJSON(t *testing.T) {
	store := mock.NewStore()
	ok(t, create(t, store, "at,text\n", flags{Schema: schema{Types: []string{"at=time"}}}))
	ok(t, add(t, store, "at,text\n"+`"[4611686018427387904,0,0]","{""$bytes"":""/w==""}"`, flags{}))
	if got := records(t, store); !strings.Contains(got, `"at":[4611686018427387904,0,0],"text":{"$bytes":"/w=="}`) {
		t.Errorf("got %s", got)
	}
}

func TestANewFieldTakesATimePastTheYear9999(t *testing.T) {
	store := mock.NewStore()
	ok(t, create(t, store, "id,at\n1,\"[253402300800,0,0]\"", flags{Schema: schema{Types: []string{"at=time"}}}))
	if got := records(t, store); got != `{"id":1,"at":[253402300800,0,0]}` {
		t.Errorf("got %s", got)
	}
}

func TestALeadingZeroIsDroppedOnlyIfThatIsAskedFor(t *testing.T) {
	for _, text := range []string{"id,zip\n2,01234", `{"id":2,"zip":"01234"}`} {
		store := mock.NewStore()
		ok(t, create(t, store, "id,zip\n1,007", flags{Schema: schema{Types: []string{"zip=int"}}}))
		if err := add(t, store, text, flags{}); !errors.Is(err, errs.ErrInvalid) || !strings.Contains(err.Error(), "--drop-zeros") {
			t.Fatalf("%q: got %v", text, err)
		}
		ok(t, add(t, store, text, flags{Values: values{DropZeros: true}}))
		if got := records(t, store); got != `{"id":1,"zip":7}{"id":2,"zip":1234}` {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

// longTable has rows with quotes and line breaks, in many batches.
func longTable(rows int, last string) string {
	var text strings.Builder
	text.WriteString("n,text\r\n")
	for i := 1; i <= rows; i++ {
		fmt.Fprintf(&text, "%d,\"a \"\"b\"\",\r\n%s\"\r\n", i, strings.Repeat("é", i%37))
	}
	return text.String() + last
}

func TestARowWithEndlessCellsIsRefused(t *testing.T) {
	err := create(t, mock.NewStore(), "a,b\nx,1\n"+strings.Repeat(",", 1<<20), flags{})
	if !errors.Is(err, errs.ErrTooLarge) || !strings.Contains(err.Error(), "line 3:") {
		t.Errorf("got %v", err)
	}
}

func TestALateRowCounts(t *testing.T) {
	store := mock.NewStore()
	ok(t, create(t, store, longTable(9000, "007,"), flags{}))
	var want strings.Builder
	for i := 1; i <= 9000; i++ {
		fmt.Fprintf(&want, `{"ID":%d,"n":"%[1]d","text":"a \"b\",\r\n%s"}`, i, strings.Repeat("é", i%37))
	}
	if got := records(t, store); got != want.String()+`{"ID":9001,"n":"007","text":null}` {
		t.Errorf("got %.200s … %s", got, got[len(got)-200:])
	}
}

func TestAFailedImportLeavesNoEntity(t *testing.T) {
	store := mock.NewStore()
	err := create(t, store, longTable(5000, "1,again"), flags{Schema: schema{Key: []string{"n"}}})
	if !errors.Is(err, errs.ErrExists) || !strings.Contains(err.Error(), "line 10002") || len(entities(t, store)) > 0 {
		t.Fatalf("got %v, and %d entities", err, len(entities(t, store)))
	}
	ok(t, create(t, store, "n\nx", flags{}))
	if err := create(t, store, "n\ny", flags{}); !errors.Is(err, dump.ErrEntityExists) {
		t.Errorf("a second time: got %v", err)
	}
	if got := records(t, store); got != `{"ID":1,"n":"x"}` {
		t.Errorf("got %s", got)
	}
}

// mortal is the store of a process that is killed after some commits.
type mortal struct {
	stores.Store
	commits int
}

func (m *mortal) Commit(ctx context.Context, b *stores.Batch) error {
	m.commits--
	if m.commits < 0 {
		return errors.New("killed")
	}
	return m.Store.Commit(ctx, b)
}

func TestAKilledImportResumes(t *testing.T) {
	text := longTable(300, "")
	whole := &mortal{Store: mock.NewStore(), commits: 1000}
	ok(t, create(t, whole, text, flags{}))
	for commits := range 1000 - whole.commits {
		store := mock.NewStore()
		if create(t, &mortal{Store: store, commits: commits}, text, flags{}) == nil {
			t.Fatalf("it survived after %d commits", commits)
		}
		ok(t, create(t, store, text, flags{}))
		if got := records(t, store); strings.Count(got, `"n":`) != 300 || !strings.Contains(got, `"n":300,`) {
			t.Errorf("killed after %d commits: got %.200s", commits, got)
		}
	}
}

func TestAStructRegistersTheEntityUnchanged(t *testing.T) {
	type home struct{ City string }
	type thing struct {
		_      struct{}        `kv:"entity=things"`
		ID     int64           `kv:"key,auto"`
		Price  decimal.Decimal `kv:"name=Price_EUR,index"`
		Big    big.Int
		Day    *civil.Date
		At     time.Time
		Homes  []home
		Scores map[string]int64
		Mixed  json.RawMessage
	}
	store := mock.NewStore()
	ok(t, create(t, store, `
		{"Price (EUR)":1.50,"Big":12345678901234567890,"Day":"2024-01-31","At":"2024-01-01T10:00:00Z",
		 "Homes":[{"City":"Brno"}],"Scores":{"2020":3},"Mixed":[1,
		 2]}
		{"Price (EUR)":2,"Big":1,"At":"2024-01-01T10:00:00Z","Mixed":"x"}`, flags{Schema: schema{Indexes: []string{"Price (EUR)"}}}))
	before := entities(t, store)[0].Generation

	db, err := mapper.New(t.Context(), store)
	ok(t, err)
	defer db.Close()
	things, err := mapper.Register[thing, int64](t.Context(), db)
	ok(t, err)
	got, err := things.Where(mapper.Lt("Price", 2)).First(t.Context())
	ok(t, err)
	text := fmt.Sprint(got.Price, " ", &got.Big, " ", got.Day, got.Homes, got.Scores, string(got.Mixed))
	if text != "1.5 12345678901234567890 2024-01-31 [{Brno}] map[2020:3][1,2]" {
		t.Errorf("got %s", text)
	}
	if after := entities(t, store)[0].Generation; after != before {
		t.Errorf("the entry went from generation %d to %d", before, after)
	}
}
