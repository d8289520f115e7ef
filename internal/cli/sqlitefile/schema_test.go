package sqlitefile_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/sqlitefile"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

const shop = `
CREATE TABLE store (id INTEGER PRIMARY KEY AUTOINCREMENT, manager_id INT NOT NULL REFERENCES staff);
CREATE TABLE staff (
	id INTEGER PRIMARY KEY,
	store_id INT NOT NULL REFERENCES store (id),
	boss_id INT REFERENCES Staff (ID) ON DELETE SET NULL,
	email TEXT COLLATE NOCASE UNIQUE,
	left_at DATETIME,
	desk INT
);
CREATE UNIQUE INDEX desks ON staff (store_id, desk DESC) WHERE left_at IS NULL AND desk != 0;
CREATE TABLE line (
	staff_id INT NOT NULL REFERENCES staff ON DELETE CASCADE, n INT NOT NULL, price DECIMAL(5,2) NOT NULL,
	PRIMARY KEY (n, staff_id)
) WITHOUT ROWID;
CREATE TABLE refund (n INT, staff_id INT, FOREIGN KEY (staff_id, n) REFERENCES line (staff_id, n) ON DELETE CASCADE);
INSERT INTO store VALUES (1, 1), (5000, 1);
DELETE FROM store WHERE id = 5000;
INSERT INTO staff VALUES (1, 1, NULL, NULL, NULL, 1), (2, 1, 1, 'Ada@example.com', NULL, 2), (3, 1, 2, NULL, '2024-01-02 03:04:05', 2);
INSERT INTO line VALUES (2, 7, 4.9), (3, 7, 1);
INSERT INTO refund VALUES (7, 2), (7, NULL);`

type store struct {
	_       struct{} `kv:"entity=store"`
	ID      int64    `kv:"name=id,key,auto"`
	Manager int64    `kv:"name=manager_id,ref=staff,ondelete=restrict,required"`
}

type staff struct {
	_      struct{}   `kv:"entity=staff"`
	ID     int64      `kv:"name=id,key,auto"`
	Store  int64      `kv:"name=store_id,ref=store,ondelete=restrict,required"`
	Boss   *int64     `kv:"name=boss_id,ref=staff,ondelete=unlink"`
	Email  *string    `kv:"name=email,unique,fold"`
	LeftAt *time.Time `kv:"name=left_at"`
	Desk   *int64     `kv:"name=desk"`
}

type lineKey struct {
	N     int64 `kv:"name=n"`
	Staff int64 `kv:"name=staff_id,ref=staff,ondelete=cascade,required"`
}

type line struct {
	_     struct{}        `kv:"entity=line"`
	Key   lineKey         `kv:"name=key,key"`
	Price decimal.Decimal `kv:"name=price"`
}

type refund struct {
	_     struct{} `kv:"entity=refund"`
	RowID int64    `kv:"name=rowid,key,auto"`
	N     *int64   `kv:"name=n"`
	Staff *int64   `kv:"name=staff_id"`
	Line  *struct {
		N     int64 `kv:"name=n"`
		Staff int64 `kv:"name=staff_id"`
	} `kv:"name=line_ref,ref=line,ondelete=cascade"`
}

func TestStructsRegisterUnchangedAndTheConstraintsHold(t *testing.T) {
	ctx := t.Context()
	im := importSQL(t, shop)
	im.verifies(t, 0)
	generations := func() (all []uint64) {
		for _, name := range []string{"store", "staff", "line", "refund"} {
			all = append(all, must(im.catalog(t).Find(name)).Generation)
		}
		return all
	}
	before := generations()
	shops := must(mapper.Register[store, int64](ctx, im.db))
	people := must(mapper.Register[staff, int64](ctx, im.db, mapper.Unique("Store+-Desk", mapper.Eq("LeftAt", nil), mapper.Ne("Desk", 0), mapper.Ne("Desk", nil))))
	lines := must(mapper.Register[line, lineKey](ctx, im.db))
	must(mapper.Register[refund, int64](ctx, im.db))
	if after := generations(); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Errorf("Register changed the catalog from %v to %v", before, after)
	}

	if price := must(lines.Get(ctx, lineKey{N: 7, Staff: 2})).Price; price.StringFixed(-price.Exponent()) != "4.90" {
		t.Errorf("got %v", price)
	}
	next := &store{Manager: 1}
	check(shops.Insert(ctx, next))
	if next.ID <= 5000 {
		t.Errorf("the next key is %d, below AUTOINCREMENT's counter", next.ID)
	}
	for _, c := range []struct{ got, want error }{
		{people.Insert(ctx, &staff{Store: 1, Email: new("ADA@example.com")}), mapper.ErrExists},
		{people.Insert(ctx, &staff{Store: 1, Desk: new(int64(2))}), mapper.ErrExists},
		{people.Insert(ctx, &staff{Store: 9}), mapper.ErrConstraint},
		{people.Insert(ctx, &staff{}), mapper.ErrConstraint},
		{people.Delete(ctx, 1), mapper.ErrReferenced},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}

	im.holds(t, "refund", `{"rowid":1,"n":7,"staff_id":2,"line_ref":{"n":7,"staff_id":2}}`, `{"rowid":2,"n":7,"staff_id":null,"line_ref":null}`)
	check(people.Delete(ctx, 2))
	im.holds(t, "line", `{"key":{"n":7,"staff_id":3},"price":"1.00"}`)
	im.holds(t, "refund", `{"rowid":2,"n":7,"staff_id":null,"line_ref":null}`)
	if boss := must(people.Get(ctx, 3)).Boss; boss != nil {
		t.Errorf("the boss is still %d", *boss)
	}
}

func TestKeysAndReferences(t *testing.T) {
	const parent = "CREATE TABLE p (id INTEGER PRIMARY KEY, code TEXT UNIQUE, name TEXT); INSERT INTO p VALUES (1, 'a', 'x'), (2, 'b', 'x');"
	for name, c := range map[string]struct {
		sql      string
		says     []string
		records  []string // of the table t
		dangling int
	}{
		"a primary key with NULL": {
			sql:     "CREATE TABLE t (a TEXT PRIMARY KEY); INSERT INTO t VALUES (NULL), (NULL), ('x')",
			says:    []string{"a *string unique", "since a is NULL in 2 rows"},
			records: []string{`{"rowid":1,"a":null}`, `{"rowid":2,"a":null}`, `{"rowid":3,"a":"x"}`},
		},
		"a key of 0 that is referred to": {
			sql:     "CREATE TABLE t (id INTEGER PRIMARY KEY, up INT REFERENCES t); INSERT INTO t VALUES (-1, NULL), (0, -1), (4, 0)",
			says:    []string{"id int64 unique", "rowid 0 has the key 5", "up_ref *int64 index,ref=t,ondelete=restrict"},
			records: []string{`{"rowid":-1,"id":-1,"up":null,"up_ref":null}`, `{"rowid":4,"id":4,"up":0,"up_ref":5}`, `{"rowid":5,"id":0,"up":-1,"up_ref":-1}`},
		},
		"a float key WITHOUT ROWID that is referred to": {
			sql:     "CREATE TABLE t (x REAL PRIMARY KEY, y REAL REFERENCES t) WITHOUT ROWID; INSERT INTO t VALUES (2.5, 0.5), (0.5, 2.5)",
			says:    []string{"numbers the rows", "x float64 unique"},
			records: []string{`{"rowid":1,"x":0.5,"y":2.5,"y_ref":2}`, `{"rowid":2,"x":2.5,"y":0.5,"y_ref":1}`},
		},
		"an empty string as a key": {
			sql:     "CREATE TABLE t (a TEXT PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES ('')",
			records: []string{`{"rowid":1,"a":""}`},
		},
		"the zero time as a key": {
			sql:     "CREATE TABLE t (a DATETIME PRIMARY KEY); INSERT INTO t VALUES ('0001-01-01 00:00:00')",
			records: []string{`{"rowid":1,"a":"0001-01-01T00:00:00Z"}`},
		},
		"a composite key that is partly zero": {
			sql:     "CREATE TABLE t (key INT, b TEXT, PRIMARY KEY (key, b)); INSERT INTO t VALUES (0, 'x'), (1, '')",
			records: []string{`{"key_2":{"key":0,"b":"x"}}`, `{"key_2":{"key":1,"b":""}}`},
		},
		"columns with every name of the rowid": {
			sql:     "CREATE TABLE t (rowid INT, _rowid_ INT, oid INT); INSERT INTO t VALUES (7, 7, 7), (7, 7, 7)",
			records: []string{`{"rowid_2":1,"rowid":7,"_rowid_":7,"oid":7}`, `{"rowid_2":2,"rowid":7,"_rowid_":7,"oid":7}`},
		},
		"a key that is a reference": {
			sql:     parent + "CREATE TABLE t (id INTEGER PRIMARY KEY REFERENCES p ON DELETE SET NULL); INSERT INTO t VALUES (2)",
			says:    []string{"id int64 key,ref=p,ondelete=restrict,required", "id cannot be NULL"},
			records: []string{`{"id":2}`},
		},
		"a reference of 0": {
			sql:     parent + "CREATE TABLE t (p INT NOT NULL REFERENCES p); INSERT INTO t VALUES (0), (1)",
			says:    []string{"p int64 index,ref=p,ondelete=restrict\n", "zero or empty in 1 row"},
			records: []string{`{"rowid":1,"p":0}`, `{"rowid":2,"p":1}`},
		},
		"a dangling reference": {
			sql:      parent + "CREATE TABLE t (p INT REFERENCES p ON DELETE CASCADE); INSERT INTO t VALUES (9), (1)",
			says:     []string{"p *int64 index,ref=p\n", "matches nothing in 1 row", "t: foreign key (p) to p"},
			records:  []string{`{"rowid":1,"p":9}`, `{"rowid":2,"p":1}`},
			dangling: 1,
		},
		"a reference to a column that is not the key": {
			sql:     parent + "CREATE TABLE t (c TEXT NOT NULL REFERENCES p (code)); INSERT INTO t VALUES ('b'), ('z')",
			says:    []string{"code is not the key there", "c_ref is nil in 1 row"},
			records: []string{`{"rowid":1,"c":"b","c_ref":2}`, `{"rowid":2,"c":"z","c_ref":null}`},
		},
		"a reference of another type": {
			sql:     parent + "CREATE TABLE t (p TEXT NOT NULL REFERENCES p); INSERT INTO t VALUES ('02')",
			says:    []string{"p_ref int64 index,ref=p,ondelete=restrict,required"},
			records: []string{`{"rowid":1,"p":"02","p_ref":2}`},
		},
		"a reference in another case": {
			sql:     "CREATE TABLE p (a TEXT COLLATE NOCASE PRIMARY KEY); CREATE TABLE t (p TEXT REFERENCES p); INSERT INTO p VALUES ('cz'); INSERT INTO t VALUES ('CZ')",
			says:    []string{"p: COLLATE NOCASE of a"},
			records: []string{`{"rowid":1,"p":"CZ","p_ref":"cz"}`},
		},
		"a reference with no type and no values": {
			sql:     parent + "CREATE TABLE t (p REFERENCES p); INSERT INTO t VALUES (NULL)",
			says:    []string{"p *int64 index,ref=p,ondelete=restrict"},
			records: []string{`{"rowid":1,"p":null}`},
		},
		"references to nothing": {
			sql:     parent + "CREATE TABLE t (a INT REFERENCES gone, b TEXT REFERENCES p (name), c INT REFERENCES p (gone)); INSERT INTO t VALUES (1, 'x', 1)",
			says:    []string{"t: foreign key (a) to gone", "t: foreign key (b) to p; foreign key (c) to p"},
			records: []string{`{"rowid":1,"a":1,"b":"x","c":1}`},
		},
		"NULLs under UNIQUE": {
			sql:     "CREATE TABLE t (a INT, b BLOB UNIQUE, UNIQUE (a, b)); INSERT INTO t VALUES (1, NULL), (1, NULL), (1, x'')",
			says:    []string{"b bytes unique", "unique a+b"},
			records: []string{`{"rowid":1,"a":1,"b":null}`, `{"rowid":2,"a":1,"b":null}`, `{"rowid":3,"a":1,"b":""}`},
		},
		"values that only fold would find equal": {
			sql:     "CREATE TABLE t (a TEXT COLLATE NOCASE UNIQUE, b TEXT COLLATE NOCASE UNIQUE); INSERT INTO t VALUES ('é', 'é'), ('É', 'ž')",
			says:    []string{"a *string unique", "b *string fold,unique", "t: COLLATE NOCASE of a"},
			records: []string{`{"rowid":1,"a":"é","b":"é"}`, `{"rowid":2,"a":"É","b":"ž"}`},
		},
		"an exact UNIQUE beside a NOCASE index": {
			sql:     "CREATE TABLE t (a TEXT UNIQUE); CREATE INDEX i ON t (a COLLATE NOCASE); INSERT INTO t VALUES ('a'), ('A')",
			says:    []string{"a *string unique", "compares it exactly"},
			records: []string{`{"rowid":1,"a":"a"}`, `{"rowid":2,"a":"A"}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			im := importSQL(t, c.sql)
			im.says(t, c.says...)
			im.holds(t, "t", c.records...)
			im.verifies(t, c.dangling)
		})
	}
}

func TestValuesTooLongForAnIndexAreKept(t *testing.T) {
	im := importSQL(t, "CREATE TABLE t (a TEXT PRIMARY KEY); INSERT INTO t VALUES (hex(zeroblob(100000)))")
	im.holds(t, "t", `{"rowid":1,"a":"`+strings.Repeat("0", 200000)+`"}`)
	im.says(t, "longer than the store allows in an index\nt: PRIMARY KEY (a)")
}

func TestAPartialIndexHasTheRowsThatSQLiteGivesIt(t *testing.T) {
	const table = `CREATE TABLE t (id INTEGER PRIMARY KEY, n INT, s TEXT, b BOOLEAN, d DECIMAL(3,1), at DATETIME, "x y" INT NOT NULL);
		INSERT INTO t VALUES (1, NULL, NULL, NULL, NULL, NULL, 1), (2, 0, '', 0, 0, '2020-01-01 00:00:00', 0), (3, 5, 'it''s', 1, 1.5, '2024-01-01 00:00:00', 1),
		(4, -2, 'b', 1, 3, '2025-01-01 00:00:00', 1), (5, 9, 'B', 0, -1, NULL, 1);`
	for where, expressible := range map[string]bool{
		"n IS NULL": true, "n NOT NULL": true, `"x y" IS NOT NULL`: true, "t.n = -2": true, "n <> 5": true, "n < 5": true, "n": true, "NOT n": true,
		"b": true, "NOT b": true, "b = FALSE": true, "b != 1": true, "b IS TRUE": true, "s = 'it''s'": true, "s >= 'b'": true, "d > 1.4": true,
		"s IN ('b', '')": true, "n NOT IN (0, 5)": true, "n BETWEEN 0 AND 5 AND b": true, "at < '2024-06-01 00:00:00'": true,
		"(n > 0 OR s IS NULL) AND ([x y] = 1 /* or */) -- and": true, "id NOT NULL OR b": true, "n > 6 OR b AND n < 0 OR at NOT NULL": true,
		"NOT n = 5": true, "n NOT BETWEEN 0 AND 5": true, "NOT (s = '' AND s IS NOT NULL)": true, "NOT (n < 0 OR NOT b)": true,
		"NOT (n IN (0, 5))": true, "NOT (n NOT IN (0, 5))": true, "NOT (n <= 0 AND d > 2)": true, "NOT (n IS NULL)": true, "NOT n >= 5 AND b": true,

		"s LIKE 'b%'": false, "n + 1 > 0": false, "n > id": false, "NOT (b IS TRUE)": false, "s = 'b' COLLATE NOCASE": false, "n > 0.5": false,
		"at > '2024-01-01'": false, "n = '5'": false, "length(s) > 0": false, "n IN (0, NULL)": false,
	} {
		t.Run(where, func(t *testing.T) {
			db, path := database(t, table+"CREATE UNIQUE INDEX i ON t (id) WHERE "+where)
			im := must(tryImport(t, &sqlitefile.Source{Path: path}, dump.Options{}))
			im.verifies(t, 0)
			want := 5
			if expressible {
				check(db.QueryRowContext(t.Context(), "SELECT count(*) FROM t WHERE "+where).Scan(&want))
			} else {
				im.says(t, "the index has every record, and is not unique")
			}
			e := must(im.catalog(t).Find("t"))
			got := must(im.store.Count(t.Context(), stores.Range{Space: e.IndexSpaces()[0]}))
			if got != want || e.Indexes[0].Unique != expressible {
				t.Errorf("%+v has %d entries, want %d", e.Indexes[0], got, want)
			}
		})
	}
}

const unsupported = `
CREATE TABLE t (
	id INTEGER PRIMARY KEY, -- CHECK (in a comment)
	a TEXT COLLATE RTRIM DEFAULT 'CHECK (in a string)' CHECK (a != ')'),
	b INT UNIQUE ON CONFLICT REPLACE DEFAULT 1 REFERENCES t ON UPDATE CASCADE ON DELETE SET DEFAULT,
	twice INT AS (id * 2),
	CONSTRAINT positive CHECK (id > 0)
);
CREATE UNIQUE INDEX lowered ON t (lower(a));
CREATE VIEW doubled AS SELECT twice FROM t;
CREATE TRIGGER touch AFTER UPDATE ON t BEGIN SELECT 1; END;
CREATE VIRTUAL TABLE notes USING fts5 (body);
CREATE TABLE notes_node (mine);
CREATE TABLE "pages_content" (body);
CREATE VIRTUAL TABLE pages USING fts5 (body, content = pages_content);
INSERT INTO t (id, a) VALUES (1, 'x');
INSERT INTO notes VALUES ('hello');`

func TestWhatIsNotCarriedOverIsNamed(t *testing.T) {
	im := importSQL(t, unsupported)
	im.holds(t, "t", `{"id":1,"a":"x","b":1,"twice":2}`)
	im.says(t, "view doubled", "t: trigger touch", "virtual table notes\n", "shadow table notes_content", "notes_node: 0 rows", "pages_content: 0 rows",
		"t: CHECK (a != ')'); CHECK (id > 0)\n", "t: unique index lowered", "t: COLLATE RTRIM of a", "t: DEFAULT of a; DEFAULT of b",
		"t: ON CONFLICT", "t: ON UPDATE of b", "t: ON DELETE SET DEFAULT", "t: the expression of twice")
}

func TestPickingTables(t *testing.T) {
	_, path := database(t, unsupported+shop)
	im := must(tryImport(t, &sqlitefile.Source{Path: path, Tables: []string{"DOUBLED", "notes", "line"}}, dump.Options{}))
	im.holds(t, "doubled", `{"rowid":1,"twice":2}`)
	im.holds(t, "notes", `{"rowid":1,"body":"hello"}`)
	im.says(t, "not named by --table\ntable notes_node", "that table is not in the import\nline: foreign key (staff_id) to staff")

	im = must(tryImport(t, &sqlitefile.Source{Path: path, SkipTables: []string{"refund"}}, dump.Options{}))
	im.says(t, "staff: 3 rows", "left out by --skip-table\ntable refund")

	_, err := tryImport(t, &sqlitefile.Source{Path: path, Tables: []string{"staf"}}, dump.Options{})
	if !errors.Is(err, mapper.ErrNotFound) || !strings.Contains(err.Error(), "staff") {
		t.Errorf("got %v", err)
	}
}
