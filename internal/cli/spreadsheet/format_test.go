package spreadsheet_test

import (
	"encoding/csv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"
	"pgregory.net/rapid"

	"github.com/kvmap/kvmap/internal/cli/spreadsheet"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// cellOf returns the cell for a value in msgpack.
func cellOf(t rapid.TB, kind shape.Kind, value []byte) string {
	t.Helper()
	row := &shape.Type{Kind: shape.Struct, Fields: []*shape.Field{{Name: "v", Type: &shape.Type{Kind: kind}}}}
	document := append(msgp.AppendString(msgp.AppendMapHeader(nil, 1), "v"), value...)
	line, err := spreadsheet.NewFormat(row).Append(nil, document)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSuffix(string(line), "\n")
}

func TestTextThatASpreadsheetWouldChangeIsMarked(t *testing.T) {
	marked := []string{
		"=1+1", "+420 555", "-x", "@SUM(A1)", " =1", "\u00a0=1", "＝1", "'=1", "''01",
		"01234", "12345678901234567890", "7", "1e5", "50%", "$5", "5 €", "(5)", "1/2", "2024-01-01", "2024-01-01T10:00:00Z",
		"10:30 PM", "MARCH1", "Sept 2", "TRUE", "false",
	}
	for _, text := range marked {
		if got := cellOf(t, shape.String, msgp.AppendString(nil, text)); got != "'"+text {
			t.Errorf("%q is written as %q", text, got)
		}
	}
	for _, text := range []string{"Ada", "'tis", "'", "a=b", "47 Main Street", "A1", "May", "e", "Žluťoučký", "東京1", "ada@example.com", "..."} {
		if got := cellOf(t, shape.String, msgp.AppendString(nil, text)); got != text {
			t.Errorf("%q is written as %q", text, got)
		}
	}
}

func TestCells(t *testing.T) {
	text := func(s string) []byte { return msgp.AppendString(nil, s) }
	for _, c := range []struct {
		kind  shape.Kind
		value []byte
		want  string
	}{
		{shape.String, msgp.AppendNil(nil), ``},
		{shape.String, text(""), `""`},
		{shape.String, text("a;=1"), `"a;=1"`},
		{shape.String, text("\t=1"), "\"'\t=1\""},
		{shape.String, text(" a"), `" a"`},
		{shape.String, text("\xff"), `"{""$bytes"":""/w==""}"`},
		{shape.String, text(`{"$bytes":"/w=="}`), `"'{""$bytes"":""/w==""}"`},
		{shape.Int64, msgp.AppendInt(nil, -5), `-5`},
		{shape.Float64, msgp.AppendFloat64(nil, -1.5), `-1.5`},
		{shape.Float64, []byte{0xca, 0xff, 0x80, 0, 0}, `'-Inf`},
		{shape.Decimal, text("-1.50"), `-1.50`},
		{shape.Rational, text("3/2"), `'3/2`},
		{shape.Date, text("2024-01-01"), `2024-01-01`},
		{shape.Bytes, msgp.AppendBytes(nil, nil), `""`},
		{shape.Bytes, msgp.AppendBytes(nil, []byte{0xf8, 0, 0}), `'+AAA`},
		{shape.Any, text("=1"), `"""=1"""`},
		{shape.JSON, text(`"a"`), `"""a"""`},
	} {
		if got := cellOf(t, c.kind, c.value); got != c.want {
			t.Errorf("the %s %q is written as %s, want %s", c.kind, c.value, got, c.want)
		}
	}
}

func TestAnyTextIsReadBackAndIsNoFormula(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("'\"=+-@ \t\n,;01eé"))).Draw(t, "text")
		cells, err := csv.NewReader(strings.NewReader(cellOf(t, shape.String, msgp.AppendString(nil, text)))).ReadAll()
		if err != nil || len(cells) != 1 || len(cells[0]) != 1 {
			t.Fatalf("read %q, %v", cells, err)
		}
		cell := cells[0][0]
		if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(cell)); strings.ContainsRune("=+-@", first) {
			t.Fatalf("%q is a formula", cell)
		}
		if back, _ := spreadsheet.Unmark([]byte(cell)); string(back) != text {
			t.Fatalf("it came back as %q", back)
		}
	})
}
