package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/kvmap/kvmap/codec"
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func (s schema) entity(name string) entityInfo {
	return s.Entities[slices.IndexFunc(s.Entities, func(e entityInfo) bool { return e.Name == name })]
}

func TestTheSchemaFollowsTheCatalog(t *testing.T) {
	store := mock.NewStore()
	db := onStore(t, store)
	c := serve(t, db, false)
	equal(t, string(c.open(http.MethodGet, at("schema"), nil).last()[:40]), `{"writes":false,"ordered":true,"limits":`)

	fillShop(t, db, 20)
	described := get[schema](c, "schema")
	ref := refInfo{From: "orders", Field: "CustomerID", To: "customers", OnDelete: "cascade", Indexed: true}
	equal(t, described.entity("orders").Refs, []refInfo{ref})
	equal(t, described.entity("customers").Referrers, []refInfo{ref})
	equal(t, described.entity("customers").Label, "Name")
	equal(t, described.entity("customers").Indexes[0], indexInfo{Name: "Email", Fields: []string{"Email"}, Unique: true})
	equal(t, described.entity("orders").Fields[3], fieldInfo{Name: "Total", Type: "decimal", Kind: "decimal", Tags: []string{}, Sortable: true})

	type newerCustomer struct {
		_    struct{} `kv:"entity=customers"`
		ID   int64    `kv:"key,auto"`
		Home *struct{ City string }
		Tags []string
	}
	register[newerCustomer, int64](t, db)
	fields := get[schema](c, "schema").entity("customers").Fields
	equal(t, []bool{fields[4].Nullable, fields[5].Nested, fields[6].List, fields[6].Sortable}, []bool{true, true, true, false})
	page := get[table](c, "rows", "entity", "customers")
	equal(t, page.Columns, []string{"ID", "Name", "Email", "Country", "Home", "Tags"})
	equal(t, page.Rows[0].Cells[4], cell{})
}

func TestAClosedEntityIsListedWithItsUnfinishedWork(t *testing.T) {
	db := onStore(t, mock.NewStore())
	s := newShop(t, db)
	check(t, (*engine.DB)(db).Core().EditCatalog(t.Context(), func(tx *txn.Tx) error {
		entries, err := catalog.Load(t.Context(), tx, "customers")
		if err != nil {
			return err
		}
		entries[0].State = catalog.Copying
		return catalog.Save(tx, entries[0])
	}))
	described := get[schema](s.client, "schema")
	equal(t, described.Unfinished[0].Kind, "copy")
	equal(t, described.entity("customers").Unreadable.Kind, "schema")
	s.getFails("schema", "count", "entity", "customers")
	equal(t, get[table](s.client, "rows", "entity", "orders").Rows[0].Cells[1].Link, &link{Entity: "customers", Key: "1"})
}

func TestAnEncryptedEntityNeedsItsKeyButForItsCount(t *testing.T) {
	type patient struct {
		_    struct{} `kv:"entity=patients,encrypt"`
		ID   int      `kv:"key,clear"`
		Name string
	}
	store := mock.NewStore()
	db := onStore(t, store.Shared(), mapper.EncryptionKeys(bytes.Repeat([]byte{7}, 32)))
	register[patient, int](t, db, &patient{ID: 1, Name: "Ada"}, &patient{ID: 2}, &patient{ID: 3})
	withKey := serve(t, db, false)
	equal(t, get[record](withKey, "record", "entity", "patients", "key", "1").Label, "Ada")
	equal(t, walk(withKey, "last", "entity", "patients", "order", "Name"), []string{"2", "3", "1"})

	c := serve(t, onStore(t, store.Shared()), false)
	equal(t, get[schema](c, "schema").entity("patients").Unreadable.Kind, "locked")
	c.getFails("locked", "rows", "entity", "patients")
	c.getFails("locked", "count", "entity", "patients", "where", "Name=Ada")
	equal(t, get[count](c, "count", "entity", "patients").Count, 3)
	contains(t, result[verdict](t, c.open(http.MethodPost, at("verify"), nil).last()).Failures[0], "patients")
}

type plugin struct{}

func (plugin) Name() string                       { return "plugin" }
func (plugin) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (plugin) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func init() { codec.Register(plugin{}) }

func TestAPluginsRecordsNeedTheirGoType(t *testing.T) {
	type note struct {
		_    struct{} `kv:"entity=notes,codec=plugin"`
		ID   int      `kv:"key"`
		Text string   `kv:"name=text"`
	}
	store := mock.NewStore()
	db := onStore(t, store.Shared())
	register[note, int](t, db, &note{ID: 1, Text: "hello"}, &note{ID: 2})
	c := serve(t, db, true)
	equal(t, get[table](c, "rows", "entity", "notes", "where", "text=hello").keys(), []string{"1"})
	equal(t, get[chart](c, "groups", "entity", "notes", "by", "text").Distinct, 2)
	rec := get[record](c, "record", "entity", "notes", "key", "1")
	equal(t, rec.Label, "hello")
	c.submit(http.MethodPatch, rec.path(), rec.Revision, "text", "bye").fails("unsupported")

	c = serve(t, onStore(t, store.Shared()), false)
	page := get[table](c, "rows", "entity", "notes")
	equal(t, page.keys(), []string{"1", "2"})
	contains(t, page.Rows[0].Error, "needs the entity's Go type")
	contains(t, c.getFails("schema", "record", "entity", "notes", "key", "1").Message, "needs the entity's Go type")
}

func TestAMapIsAnEntity(t *testing.T) {
	db := onStore(t, mock.NewStore())
	settings, err := kv.Open[string](t.Context(), db, "settings")
	check(t, err)
	check(t, settings.Set(t.Context(), "ui/theme", "dark"))
	c := serve(t, db, true)
	name := get[schema](c, "schema").Entities[0].Name
	rec := get[record](c, "record", "entity", name, "key", get[table](c, "rows", "entity", name).Rows[0].Key)
	equal(t, rec.Key, "ui/theme")
	result[record](t, c.submit(http.MethodPatch, rec.path(), rec.Revision, "Value", "light").last())
	theme, err := settings.Get(t.Context(), "ui/theme")
	check(t, err)
	equal(t, theme, "light")
}

func TestAnUnorderedStoreIsPagedGroupedAndEdited(t *testing.T) {
	type item struct {
		_    struct{} `kv:"entity=items"`
		ID   int      `kv:"key"`
		Even bool
	}
	db := onStore(t, mock.NewShardedStore())
	items := register[item, int](t, db)
	var want []string
	for i := 1; i <= 20; i++ {
		check(t, items.Put(t.Context(), &item{ID: i, Even: i%2 == 0}))
		want = append(want, strconv.Itoa(i))
	}
	c := serve(t, db, true)
	equal(t, get[schema](c, "schema").Ordered, false)
	equal(t, walk(c, "", "entity", "items"), want)
	equal(t, walk(c, "last", "entity", "items"), want)
	equal(t, get[table](c, "rows", "entity", "items").Plan.FullScan, true)
	equal(t, get[chart](c, "groups", "entity", "items", "by", "Even").Total, subtotal{Groups: 2, Count: 20, Value: "20"})
	c.getFails("unsupported", "changes", "entity", "items")

	rec := get[record](c, "record", "entity", "items", "key", "1")
	rec = result[record](t, c.submit(http.MethodPatch, rec.path(), rec.Revision, "Even", "true").last())
	equal(t, get[deletion](c, "deletion", "entity", "items", "key", "1").Reaches, []reach{})
	result[deleted](t, c.open(http.MethodDelete, rec.path()+"&revision="+rec.Revision, nil).last())
	equal(t, get[count](c, "count", "entity", "items").Count, 19)
}

func TestALabelHasNamesAndNoSecret(t *testing.T) {
	type person struct {
		_                                struct{} `kv:"entity=people"`
		ID                               int      `kv:"key"`
		City, FirstName, LastName, Motto string
	}
	type account struct {
		_                   struct{} `kv:"entity=accounts"`
		ID                  int      `kv:"key"`
		PasswordHash, Email string
	}
	db := onStore(t, mock.NewStore())
	register[person, int](t, db, &person{ID: 1, City: "London", FirstName: "Ada", LastName: "King"})
	register[account, int](t, db, &account{ID: 1, PasswordHash: "x", Email: "ada@example.com"})
	c := serve(t, db, false)
	equal(t, get[record](c, "record", "entity", "people", "key", "1").Label, "Ada King")
	equal(t, get[record](c, "record", "entity", "accounts", "key", "1").Label, "ada@example.com")
}
