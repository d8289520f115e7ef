package sqlitefile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/sqlitefile"
)

func TestATypeHoldsEveryValueOfItsColumn(t *testing.T) {
	for _, c := range []struct{ declared, values, wantType, want string }{
		{"INTEGER NOT NULL", "1|-9223372036854775808", "int64", "1|-9223372036854775808"},
		{"INTEGER", "1|NULL", "*int64", "1|null"},
		{"INTEGER", "1|'n/a'|''|2.5|NULL", "*string", `"1"|"n/a"|""|"2.5"|null`},
		{"INTEGER", "1|2.5", "*float64", "1|2.5"},
		{"INTEGER", "9007199254740993|2.5", "*decimal", `"9007199254740993"|"2.5"`},
		{"REAL", "0.1|9e999", "*float64", `0.1|"+Inf"`},
		{"DECIMAL(5,2)", "4.99|5|-0.1|1.005|0.1+0.2", "*decimal", `"4.99"|"5.00"|"-0.10"|"1.005"|"0.30000000000000004"`},
		{"DECIMAL(5,2)", "5", "*decimal", `"5.00"`},
		{"NUMERIC(10)", "5", "*int64", "5"},
		{"NUMERIC", "1e-30|9e999", "*float64", `1e-30|"+Inf"`},
		{"BOOLEAN", "0|1|NULL", "*bool", "false|true|null"},
		{"BOOLEAN", "0|-1", "*int64", "0|-1"},
		{"BOOLEAN", "'t'|'f'", "*string", `"t"|"f"`},
		{"TEXT", "'01234'|'a'||char(0)||'b'|CAST(x'ff41' AS TEXT)", "*string", `"01234"|"a\u0000b"|{"$bytes":"/0E="}`},
		{"TEXT", "'2024-01-02'", "*string", `"2024-01-02"`},
		{"BLOB", "x''|x'00ff'|NULL", "bytes", `""|"AP8="|null`},
		{"BLOB SUB_TYPE TEXT", "'a'", "*string", `"a"`},
		{"", "1|'1'", "any", `{"$typed":10000000000000000000,"int64":1}|"1"`},
		{"", "1.0|x'01'|NULL", "any", `1.0|{"$typed":10000000000000000000,"[]byte":"AQ=="}|null`},
		{"", "7", "*int64", "7"},
		{"DATE", "'2024-02-29'", "*date", `"2024-02-29"`},
		{"DATE", "'2024-02-29 10:11'", "*time", `"2024-02-29T10:11:00Z"`},
		{"DATE", "'2023-02-29'", "*string", `"2023-02-29"`},
		{"DATETIME", "'2024-01-02 03:04:05'|'2024-01-02T03:04:05.123+02:00'", "*time", `"2024-01-02T03:04:05Z"|"2024-01-02T03:04:05.123+02:00"`},
		{"DATETIME", "'2024-01-02 03:04:05.5 +0100 CET m=+0.01'", "*time", `"2024-01-02T03:04:05.5+01:00"`},
		{"DATETIME", "'2024-01-02 03:04:05'|'soon'", "*string", `"2024-01-02 03:04:05"|"soon"`},
		{"DATETIME", "'2024-01-02 03:04:05.0123456789'", "*string", `"2024-01-02 03:04:05.0123456789"`},
		{"TIMESTAMP", "1700000000", "*int64", "1700000000"},
	} {
		t.Run(c.declared+" "+c.values, func(t *testing.T) {
			rows := strings.NewReplacer("||", "||", "|", "),(").Replace(c.values)
			im := importSQL(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, v "+c.declared+"); INSERT INTO t (v) VALUES ("+rows+")")
			im.says(t, "\nv "+c.wantType+"\n")
			var want []string
			for i, v := range strings.Split(c.want, "|") {
				want = append(want, fmt.Sprintf(`{"id":%d,"v":%s}`, i+1, v))
			}
			im.holds(t, "t", want...)
		})
	}
}

func TestABoolOfGORMIsABool(t *testing.T) {
	im := importSQL(t, "CREATE TABLE `t` (`paid` numeric DEFAULT false,`unset` numeric,`price` numeric,fee numeric);"+
		"INSERT INTO t VALUES (1, NULL, 1, 1), (0, NULL, 0.5, 0)")
	im.says(t, "paid *bool", "unset *bool", "price *decimal", "fee *decimal")
	im.holds(t, "t", `{"rowid":1,"paid":true,"unset":null,"price":"1","fee":"1"}`, `{"rowid":2,"paid":false,"unset":null,"price":"0.5","fee":"0"}`)
}

func TestTimesWithoutAnOffsetAreInTheZone(t *testing.T) {
	_, path := database(t, "CREATE TABLE t (at DATETIME); INSERT INTO t VALUES ('2024-01-02 03:04:05')")
	im := must(tryImport(t, &sqlitefile.Source{Path: path, Zone: time.FixedZone("CET", 3600)}, dump.Options{}))
	im.holds(t, "t", `{"rowid":1,"at":"2024-01-02T03:04:05+01:00"}`)
	im.says(t, "taken as CET")
}

func TestOneTimeInTwoFormsStaysTextUnderUnique(t *testing.T) {
	im := importSQL(t, `CREATE TABLE t (a DATETIME PRIMARY KEY, b DATETIME UNIQUE);
		INSERT INTO t VALUES ('2024-01-02 03:04:05', '2024-01-02 03:04:05'), ('2024-01-02T04:04:05+01:00', '2024-01-02T03:04:05.001')`)
	im.says(t, "a string key", "b *time unique", "one time that is written in two ways")
}

func TestOddNamesAreQuotedAndReported(t *testing.T) {
	im := importSQL(t, `CREATE TABLE "Order Details" ("a""b; DROP" TEXT, [select] INT, "x.y" INT, "x y" INT, "" INT, "rowid" INT, "-n" INT);
		INSERT INTO "Order Details" VALUES ('q', 1, 2, 3, 4, 5, 6);
		CREATE INDEX "it's" ON "Order Details" ("x.y" DESC, "-n");
		CREATE TABLE Order_Details (a); CREATE TABLE "zákazníci" (a); CREATE TABLE "顧客" ("名前"); CREATE TABLE "kv-locks" (a);
		CREATE TABLE "it's`+"\x1b"+`[2J" (a)`)
	im.holds(t, "Order_Details_2", `{"rowid_2":1,"a_b_DROP":"q","select":1,"x_y":2,"x_y_2":3,"column5":4,"rowid":5,"n":6}`)
	im.says(t, `Order_Details_2: 1 row of the table "Order Details"`, `the column "x.y" is the field x_y`, "index -x_y+n",
		"zakaznici: 0 rows", `table: 0 rows of the table "顧客"`, "名前 any", "kv_locks: 0 rows", "it_s_2J: 0 rows")
	if strings.Contains(im.report, "\x1b") {
		t.Error("the report has a control character")
	}
	im.verifies(t, 0)
}

func TestADatabaseInUTF16(t *testing.T) {
	im := importSQL(t, "PRAGMA encoding = 'UTF-16be'; CREATE TABLE t (a TEXT PRIMARY KEY); INSERT INTO t VALUES ('žluť😀')")
	im.holds(t, "t", `{"a":"žluť😀"}`)
}
