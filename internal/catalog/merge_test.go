package catalog_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
)

func TestAFirstDeclarationKeepsTheCountersAndHasNothingToBuild(t *testing.T) {
	stored := &catalog.Entity{Name: "users", Generation: 4, Epoch: 2, LastIndex: 7, Referrers: []string{"posts"}}
	merged := merge(t, stored, declare[user](t, tags{"Email": "unique"}))
	e := merged.Entity
	equal(t, "changed", merged.Changed, true)
	equal(t, "indexes", e.Indexes, []catalog.Index{{ID: 8, Fields: []string{"Email"}, Unique: true}})
	equal(t, "generation and epoch", []uint64{e.Generation, e.Epoch}, []uint64{4, 2})
	equal(t, "referrers", e.Referrers, []string{"posts"})
}

func TestAProgramThatDeclaresNothingNewChangesNothing(t *testing.T) {
	all := tags{"ID": "key,auto", "Email": "unique", "Rev": "version", "Ends": "expires", "Team": "ref=teams,ondelete=cascade"}
	stored := register[user](t, all)
	for name, c := range map[string]struct {
		declared *catalog.Entity
		partial  bool
	}{
		"the same":     {declare[user](t, all), false},
		"weaker tags":  {declare[user](t, tags{"Email": "index", "Ends": "expires", "Team": "ref=teams"}), false},
		"fewer fields": {declare[slimUser](t, nil), true},
	} {
		merged := merge(t, stored, c.declared)
		equal(t, name+": changed", merged.Changed, false)
		equal(t, name+": partial", merged.Partial, c.partial)
		equal(t, name+": has Home.City", merged.Entity.Has("Home.City"), true)
		merged.Entity.Type = stored.Type
		equal(t, name, merged.Entity, stored)
	}
}

func TestNewFieldsAndTagsAreAddedToACopy(t *testing.T) {
	stored := register[slimUser](t, tags{"Email": "index"})
	merged := merge(t, stored, declare[user](t, tags{
		"_": "codec=json", "ID": "key,auto", "Email": "unique", "Rev": "version", "Ends": "expires",
	}))
	e := merged.Entity
	equal(t, "changed", merged.Changed, true)
	equal(t, "roles", []string{e.Key, e.Version, e.Expires}, []string{"ID", "Rev", "Ends"})
	equal(t, "auto", e.Auto, true)
	equal(t, "codecs", e.Codecs, []string{"msgpack", "json"})
	equal(t, "indexes", e.Indexes, []catalog.Index{
		{ID: 1, Fields: []string{"Email"}},
		{ID: 2, Fields: []string{"Email"}, Unique: true, Building: true},
	})
	equal(t, "the stored entry has Rev", stored.Has("Rev"), false)
	equal(t, "the stored indexes", stored.IndexSpaces(), []string{"users$1"})
}

func TestAReferenceCanBecomeEnforced(t *testing.T) {
	merged := merge(t, register[user](t, tags{"Team": "ref=teams"}), declare[user](t, tags{"Team": "ref=teams,ondelete=restrict"}))
	equal(t, "changed", merged.Changed, true)
	equal(t, "references", merged.Entity.Refs, []catalog.Ref{{Field: "Team", Entity: "teams", OnDelete: "restrict"}})
}

func TestAChangeOfTagsThatWouldMisreadStoredRecordsIsRefused(t *testing.T) {
	for _, c := range []struct {
		stored, declared tags
		want             string
	}{
		{nil, tags{"ID": "", "Email": "key"}, "users: field Email: the stored key is ID"},
		{tags{"Rev": "version"}, tags{"Edits": "version"}, "field Edits: the stored version field is Rev"},
		{tags{"Ends": "expires"}, nil, "field Ends: stored records expire by Ends"},
		{nil, tags{"Ends": "expires"}, "field Ends: stored records have this field and do not expire by it"},
		{tags{"Team": "ref=teams"}, tags{"Team": "ref=clubs"}, "field Team: its stored keys refer to teams"},
		{tags{"Team": "ref=teams,ondelete=cascade"}, tags{"Team": "ref=teams,ondelete=restrict"}, "stored with ondelete=cascade"},
	} {
		fails(t, mergeError(register[user](t, c.stored), declare[user](t, c.declared)), errs.ErrSchema, c.want)
	}
}

// holder is an entity whose field V has a type of the test's choosing.
type holder[T any] struct {
	_  struct{} `kv:"entity=holders"`
	ID int64
	V  T
}

func TestAChangeOfTypeThatWouldMisreadStoredRecordsIsRefused(t *testing.T) {
	type swapped struct{ Street, City string }
	type longer struct{ City, Street, Zip string }
	asKey := tags{"ID": "", "V": "key"}
	indexed := tags{"V": "index"}
	fails(t, mergeError(register[holder[int]](t, nil), declare[holder[string]](t, nil)), errs.ErrSchema, "holders: field V")
	fails(t, mergeError(register[holder[address]](t, asKey), declare[holder[swapped]](t, asKey)),
		errs.ErrSchema, "the key's fields or their order have changed")
	fails(t, mergeError(register[holder[address]](t, indexed), declare[holder[longer]](t, nil)),
		errs.ErrSchema, "it is indexed, so it cannot gain fields")
	ok(t, mergeError(register[holder[address]](t, nil), declare[holder[longer]](t, nil)))
}

func TestOnlyAPluginCodecTiesAFieldToItsGoName(t *testing.T) {
	type renamed struct {
		_    struct{} `kv:"entity=users"`
		ID   int64
		Mail string `kv:"name=Email"`
	}
	stored := register[slimUser](t, nil)
	ok(t, mergeError(stored, declare[renamed](t, nil)))
	stored.Codecs = append(stored.Codecs, "gob")
	fails(t, mergeError(stored, declare[renamed](t, nil)),
		errs.ErrSchema, "field Mail: a plugin codec has stored it under its Go name Email")
}
