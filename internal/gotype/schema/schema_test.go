package schema_test

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	_ "github.com/kvmap/kvmap/codec/json"
	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// tags are tags to add to a type, as mapper.Tag does.
type tags = map[string]string

func build[T any](t *testing.T, added tags) *schema.Model {
	t.Helper()
	m, err := schema.Build(reflect.TypeFor[T](), added)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func buildError[T any](added tags) error {
	_, err := schema.Build(reflect.TypeFor[T](), added)
	return err
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// wantInvalid checks that err is an ErrInvalid about a field, which may be "".
func wantInvalid(t *testing.T, err error, field, says string) {
	t.Helper()
	located, ok := errors.AsType[*errs.Error](err)
	if !ok || !errors.Is(err, errs.ErrInvalid) || located.Field != field || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want an ErrInvalid for field %q that says %q", err, field, says)
	}
}

type line struct {
	Product string
	Count   int
}

// sample has no tags but its name, so that each test can add its own.
type sample struct {
	_       struct{} `kv:"entity=samples"`
	ID      int64
	Other   int64
	Name    string
	Score   float64
	At      time.Time
	Until   *time.Time
	Data    []byte
	Labels  []string
	Pair    struct{ First, Second int64 }
	Lines   []line
	ByName  map[string]line
	Numbers map[string]int
}

func TestTagsBecomeACatalogEntryInStoredNames(t *testing.T) {
	type order struct {
		_        struct{}   `kv:"entity=orders,codec=json,index=Customer+Placed"`
		ID       int64      `kv:"key,auto,name=id"`
		Number   string     `kv:"unique"`
		Customer int64      `kv:"ref=customers,ondelete=restrict,name=customer"`
		Placed   time.Time  `kv:"name=at"`
		Revision int        `kv:"version,name=rev"`
		Until    *time.Time `kv:"expires,name=until"`
		Scratch  []byte     `kv:"-"`
	}
	got := *build[order](t, nil).Entity
	var stored []string
	for _, f := range got.Type.Fields {
		stored = append(stored, f.Name)
	}
	equal(t, "stored fields", stored, []string{"id", "Number", "customer", "at", "rev", "until"})

	got.Type = nil
	equal(t, "entity", got, catalog.Entity{
		Name:    "orders",
		Codecs:  []string{"json"},
		Key:     "id",
		Auto:    true,
		Version: "rev",
		Expires: "until",
		Indexes: []catalog.Index{{Fields: []string{"Number"}, Unique: true}, {Fields: []string{"customer", "at"}}},
		Refs:    []catalog.Ref{{Field: "customer", Entity: "customers", OnDelete: "restrict"}},
	})
}

func TestTheDefaultCodecIsMsgpack(t *testing.T) {
	equal(t, "codecs", build[sample](t, tags{"ID": "key"}).Entity.Codecs, []string{"msgpack"})
}

func TestTagsInNestedStructsApplyAtTheirPath(t *testing.T) {
	type address struct {
		_    struct{} `kv:"index=Zip+City"`
		City string   `kv:"index,name=city"`
		Zip  string
	}
	type person struct {
		_    struct{} `kv:"entity=people"`
		ID   int64    `kv:"key"`
		Home *address `kv:"name=home"`
	}
	equal(t, "indexes", build[person](t, nil).Entity.Indexes, []catalog.Index{
		{Fields: []string{"home.city"}},
		{Fields: []string{"home.Zip", "home.city"}},
	})
}

func TestAnAddedTagAppliesToOneUseOfAStruct(t *testing.T) {
	type trip struct {
		_        struct{} `kv:"entity=trips"`
		ID       int64    `kv:"key"`
		From, To line
	}
	m := build[trip](t, tags{"To.Product": "index"})
	equal(t, "indexes", m.Entity.Indexes, []catalog.Index{{Fields: []string{"To.Product"}}})
}

func TestTheTagsOfANestedEntityAreIgnored(t *testing.T) {
	type item struct {
		_   struct{} `kv:"entity=items"`
		SKU string   `kv:"key,unique"`
	}
	type receipt struct {
		_    struct{} `kv:"entity=receipts"`
		ID   int64    `kv:"key"`
		Item item
	}
	m := build[receipt](t, nil)
	equal(t, "key", m.Entity.Key, "ID")
	equal(t, "indexes", m.Entity.Indexes, nil)
}

func TestOnDeleteAddsAnIndexOnlyWhereNoneServes(t *testing.T) {
	const ref = "ref=users,ondelete=cascade"
	index := func(fields ...string) catalog.Index { return catalog.Index{Fields: fields} }
	for name, c := range map[string]struct {
		added tags
		want  []catalog.Index
	}{
		"no index":            {tags{"ID": "key", "Other": ref}, []catalog.Index{index("Other")}},
		"not enforced":        {tags{"ID": "key", "Other": "ref=users"}, nil},
		"the key":             {tags{"ID": "key," + ref}, nil},
		"first in the key":    {tags{"Pair": "key", "Pair.First": ref}, nil},
		"second in the key":   {tags{"Pair": "key", "Pair.Second": ref}, []catalog.Index{index("Pair.Second")}},
		"first in an index":   {tags{"ID": "key", "Other": ref, "_": "index=Other+At"}, []catalog.Index{index("Other", "At")}},
		"second in an index":  {tags{"ID": "key", "Other": ref, "_": "index=At+Other"}, []catalog.Index{index("At", "Other"), index("Other")}},
		"indexed with a list": {tags{"ID": "key", "Other": ref, "_": "index=Other+Labels"}, []catalog.Index{index("Other", "Labels"), index("Other")}},
	} {
		equal(t, name, build[sample](t, c.added).Entity.Indexes, c.want)
	}
}

func TestARefInAUniqueIndexIsOptional(t *testing.T) {
	m := build[sample](t, tags{"ID": "key", "Other": "ref=users", "_": "unique=Name+Other"})
	want := catalog.Index{Fields: []string{"Name", "Other"}, Unique: true, Optional: []string{"Other"}}
	equal(t, "indexes", m.Entity.Indexes, []catalog.Index{want})
}

func TestAFieldIsUniqueOnlyOnItsOwn(t *testing.T) {
	m := build[sample](t, tags{"ID": "key", "Name": "unique", "At": "index", "_": "unique=Other+Score"})
	for field, want := range map[string]bool{"ID": true, "Name": true, "At": false, "Other": false} {
		equal(t, field, m.Entity.IsUnique(field), want)
	}
}

func TestATagThatCannotWorkIsRefusedByItsField(t *testing.T) {
	for _, c := range []struct {
		added       tags
		field, says string
	}{
		{nil, "", "no field is the key"},
		{tags{"ID": "key", "Name": "key"}, "Name", "field ID is the key already"},
		{tags{"Score": "key"}, "Score", "a float64 cannot be a key"},
		{tags{"Until": "key"}, "Until", "a *time cannot be a key"},
		{tags{"Pair": "key", "Pair.Second": "-"}, "Pair", "with every field stored"},
		{tags{"Data": "key,auto"}, "Data", "auto needs an integer, a string or a 16-byte array"},
		{tags{"Lines.Product": "key"}, "Lines.Product", "do not work inside a list"},
		{tags{"ID": "key", "Name": "version"}, "Name", "version needs an integer"},
		{tags{"Name": "key", "ID": "version", "Other": "version"}, "Other", "field ID is the version already"},
		{tags{"Pair": "key", "Pair.First": "version"}, "Pair.First", "cannot be part of the key"},
		{tags{"ID": "key", "Other": "expires"}, "Other", "expires needs a time.Time"},
		{tags{"ID": "key", "At": "expires", "Until": "expires"}, "Until", "field At has expires already"},
		{tags{"ID": "key", "Score": "ref=users"}, "Score", "ref needs a key"},
		{tags{"ID": "key,ref=users,ondelete=unlink"}, "ID", "would change the record's key"},
		{tags{"ID": "key", "Numbers": "index"}, "Numbers", "cannot be indexed"},
		{tags{"ID": "key", "ByName.Count": "index"}, "ByName", "do not work inside a map"},
		{tags{"ID": "key", "_": "index=Labels+Lines.Count"}, "Labels+Lines.Count", "only one field that is, or lies in, a list"},
		{tags{"ID": "key", "_": "index=Name+Name"}, "Name+Name", "names a field twice"},
		{tags{"ID": "key", "Name": "index", "_": "unique=Name"}, "Name", "declared twice"},
		{tags{"ID": "key", "_": "index=Namr+At"}, "Namr", "did you mean Name?"},
		{tags{"ID": "key", "Scor": "index"}, "Scor", "did you mean Score?"},
		{tags{"ID": "key", "_": "codec=jsno"}, "_", "did you mean json?"},
		{tags{"ID": "key", "_": "codec=protobuf"}, "_", "for generated messages"},
		{tags{"ID": "key", "Pair._": "codec=json"}, "Pair", "put codec=json on the entity's _ field"},
	} {
		wantInvalid(t, buildError[sample](c.added), c.field, c.says)
	}
}

func TestATypeThatCannotBeAnEntityIsRefused(t *testing.T) {
	type withChannel struct {
		_    struct{} `kv:"entity=jobs"`
		ID   int64    `kv:"key"`
		Done chan bool
	}
	type tree struct {
		_        struct{} `kv:"index=Label"`
		Label    string
		Children []tree
	}
	type forest struct {
		_    struct{} `kv:"entity=forests"`
		ID   int64    `kv:"key"`
		Root tree
	}
	wantInvalid(t, buildError[*sample](nil), "", "without a *")
	wantInvalid(t, buildError[line](tags{"Product": "key"}), "_", "the entity has no name")
	wantInvalid(t, buildError[withChannel](nil), "Done", "cannot store a chan bool")
	wantInvalid(t, buildError[forest](nil), "Root.Children", "a struct that contains itself")
}

func TestTheKeyIsReadAndSetThroughANilPointer(t *testing.T) {
	type header struct {
		ID int8 `kv:"key"`
	}
	type page struct {
		_    struct{} `kv:"entity=pages"`
		Head *header
	}
	key := build[page](t, nil).Key
	equal(t, "path", key.GoPath, "Head.ID")

	var p page
	value, err := key.Append(nil, mem.Of(&p))
	if err != nil || !bytes.Equal(value, []byte{0}) || p.Head != nil {
		t.Errorf("reading gave %x, %v, and left %+v", value, err, p)
	}
	msgpack300 := []byte{0xcd, 0x01, 0x2c}
	if err := key.Set(mem.Of(&p), msgpack300); !errors.Is(err, errs.ErrSchema) || p.Head != nil {
		t.Errorf("setting 300 gave %v, and left %+v", err, p)
	}
	equal(t, "error", key.Set(mem.Of(&p), []byte{7}), nil)
	equal(t, "header", p.Head, &header{ID: 7})
}

func TestAssignKeepsUnstoredFieldsAndSharesNoMemory(t *testing.T) {
	m := build[sample](t, tags{"ID": "key", "Name": "-"})
	dst := sample{ID: 1, Name: "kept"}
	src := sample{ID: 2, Name: "ignored", Labels: []string{"a"}}
	equal(t, "error", m.Assign(mem.Of(&dst), mem.Of(&src)), nil)
	src.Labels[0] = "changed"
	equal(t, "entity", dst, sample{ID: 2, Name: "kept", Labels: []string{"a"}})
}

var errRejected = errors.New("rejected")

type plainCheck struct{ Bad bool }

func (c plainCheck) Validate() error {
	if c.Bad {
		return errRejected
	}
	return nil
}

type contextCheck struct{}

func (*contextCheck) Validate(ctx context.Context) error { return ctx.Err() }

type wrongCheck struct{}

func (wrongCheck) Validate() bool { return true }

type keyed struct {
	_  struct{} `kv:"entity=things"`
	ID int64    `kv:"key"`
}

type bothChecks struct {
	keyed
	plainCheck
	contextCheck
}

type ownCheck struct{ bothChecks }

func (c *ownCheck) Validate(ctx context.Context) error {
	return errors.Join(c.plainCheck.Validate(), c.contextCheck.Validate(ctx))
}

func TestValidateRunsInEitherFormAndItsErrorIsInvalid(t *testing.T) {
	type plain struct {
		keyed
		plainCheck
	}
	m := build[plain](t, nil)
	equal(t, "form", m.Validation, schema.PlainValidate)
	equal(t, "a good entity", m.Validate(t.Context(), mem.Of(&plain{})), nil)
	err := m.Validate(t.Context(), mem.Of(&plain{plainCheck: plainCheck{Bad: true}}))
	if !errors.Is(err, errRejected) || !errors.Is(err, errs.ErrInvalid) {
		t.Errorf("got %v", err)
	}

	m = build[ownCheck](t, nil)
	equal(t, "form", m.Validation, schema.ContextValidate)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := m.Validate(ctx, mem.Of(&ownCheck{})); !errors.Is(err, context.Canceled) || !errors.Is(err, errs.ErrInvalid) {
		t.Errorf("got %v", err)
	}

	equal(t, "form", build[keyed](t, nil).Validation, schema.NoValidate)
}

func TestAValidateThatWouldNotRunIsRefused(t *testing.T) {
	type wrongSignature struct {
		keyed
		wrongCheck
	}
	type hidden struct {
		keyed
		plainCheck
		Validate bool
	}
	wantInvalid(t, buildError[wrongSignature](nil), "", "which no write can call")
	wantInvalid(t, buildError[bothChecks](nil), "", "plainCheck and contextCheck each have a method Validate")
	wantInvalid(t, buildError[hidden](nil), "", "hides that method of the embedded plainCheck")
}
