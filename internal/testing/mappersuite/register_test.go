package mappersuite_test

import (
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
)

// untagged has a field of each kind, for mapper.Tag to misuse.
type untagged struct {
	ID      int64
	Name    string
	Age     int
	Score   float64
	Flag    bool
	At, End time.Time
	Owner   *int64
	Owners  []int64
	Labels  map[string]string
	Lines   []struct{ N int }
	Pair    struct{ A, B int }
	One     *country
	Many    []*country
	Copy    country
}

func TestRegisterRefusesMisusedTags(t *testing.T) {
	type tags = map[string]string
	for name, c := range map[string]struct {
		tags  tags
		words []string
	}{
		"unknown":                {tags{"Name": "indx"}, []string{"field Name", "did you mean index"}},
		"repeated":               {tags{"Name": "index,index"}, []string{"field Name", "repeated"}},
		"index and unique":       {tags{"Name": "index,unique"}, []string{"field Name", "contradict"}},
		"skipped and indexed":    {tags{"Name": "-,index"}, []string{"field Name", "contradict"}},
		"value where none goes":  {tags{"Name": "unique=yes"}, []string{"field Name", "no value"}},
		"misspelt field":         {tags{"Namme": "index"}, []string{"Namme", "did you mean Name"}},
		"no entity":              {tags{"_": ""}, []string{"field _", "entity=NAME"}},
		"bad entity name":        {tags{"_": "entity=$catalog"}, []string{"field _", "$catalog"}},
		"entity on a field":      {tags{"Name": "entity=x"}, []string{"field Name", "entity"}},
		"key on the blank field": {tags{"_": "entity=x,key"}, []string{"field _", "key"}},
		"unknown codec":          {tags{"_": "entity=x,codec=jsno"}, []string{"field _", "codec.Register", "did you mean json"}},
		"protobuf for a struct":  {tags{"_": "entity=x,codec=protobuf"}, []string{"field _", "messages"}},
		"codec of a nested part": {tags{"Pair._": "codec=json"}, []string{"field Pair", "codec"}},
		"no key":                 {tags{"ID": ""}, []string{"no field is the key"}},
		"two keys":               {tags{"Name": "key"}, []string{"field Name", "ID is the key"}},
		"float key":              {tags{"ID": "", "Score": "key"}, []string{"field Score", "cannot be a key"}},
		"bool key":               {tags{"ID": "", "Flag": "key"}, []string{"field Flag", "cannot be a key"}},
		"pointer key":            {tags{"ID": "", "Owner": "key"}, []string{"field Owner", "cannot be a key"}},
		"list key":               {tags{"ID": "", "Owners": "key"}, []string{"field Owners", "cannot be a key"}},
		"key in a list":          {tags{"ID": "", "Lines.N": "key"}, []string{"field Lines.N", "inside a list"}},
		"key with a part unkept": {tags{"ID": "", "Pair": "key", "Pair.B": "-"}, []string{"field Pair", "every field stored"}},
		"auto without key":       {tags{"Age": "auto"}, []string{"field Age", "needs tag key"}},
		"auto time":              {tags{"ID": "", "At": "key,auto"}, []string{"field At", "auto needs"}},
		"string version":         {tags{"Name": "version"}, []string{"field Name", "integer"}},
		"pointer version":        {tags{"Owner": "version"}, []string{"field Owner", "integer"}},
		"two versions":           {tags{"Age": "version", "Pair.A": "version"}, []string{"field Pair.A", "Age"}},
		"version as the key":     {tags{"ID": "key,version"}, []string{"field ID", "contradict"}},
		"version in the key":     {tags{"ID": "", "Pair": "key", "Pair.B": "version"}, []string{"field Pair.B", "key"}},
		"integer expiry":         {tags{"Age": "expires"}, []string{"field Age", "time.Time"}},
		"two expiries":           {tags{"At": "expires", "End": "expires"}, []string{"field End", "At"}},
		"ref to nothing":         {tags{"Name": "ref"}, []string{"field Name", "needs a value"}},
		"float ref":              {tags{"Score": "ref=countries"}, []string{"field Score", "ref needs a key"}},
		"ondelete without ref":   {tags{"Age": "ondelete=cascade"}, []string{"field Age", "needs tag ref"}},
		"unknown ondelete":       {tags{"Name": "ref=countries,ondelete=drop"}, []string{"field Name", "restrict"}},
		"unlink of the key":      {tags{"ID": "key,ref=users,ondelete=unlink"}, []string{"field ID", "key"}},
		"join to no field":       {tags{"One": "join=Nope"}, []string{"field One", "Nope"}},
		"join without ref":       {tags{"One": "join=Name"}, []string{"field One", "ref=ENTITY"}},
		"join into a value":      {tags{"Name": "ref=countries", "Copy": "join=Name"}, []string{"field Copy", "*T"}},
		"one from a list":        {tags{"Owners": "ref=countries", "One": "join=Owners"}, []string{"field One", "[]*T"}},
		"many from one key":      {tags{"Name": "ref=countries", "Many": "join=Name"}, []string{"field Many", "single key"}},
		"join to another entity": {tags{"Name": "ref=cities", "One": "join=Name"}, []string{"field One", "cities", "countries"}},
		"join by another type":   {tags{"Age": "ref=countries", "One": "join=Age"}, []string{"field One", "Age", "string"}},
		"indexed join":           {tags{"Name": "ref=countries", "One": "join=Name,index"}, []string{"field One", "contradict"}},
		"backref without ref":    {tags{"Many": "backref=Name"}, []string{"field Many", "ref=x"}},
		"order without backref":  {tags{"Many": "order=Name"}, []string{"field Many", "needs tag backref"}},
		"limit of zero":          {tags{"Many": "backref=Name,limit=0"}, []string{"field Many", "above 0"}},
		"name with a dot":        {tags{"Name": "name=a.b"}, []string{"field Name", "a.b"}},
		"name that is taken":     {tags{"Age": "name=Name"}, []string{"field Age", "stored as Name"}},
		"index on a map":         {tags{"Labels": "index"}, []string{"field Labels", "cannot be indexed"}},
		"composite of no field":  {tags{"_": "entity=x,index=Name+Nope"}, []string{"Nope"}},
		"composite of two lists": {tags{"_": "entity=x,index=Owners+Lines.N"}, []string{"Owners+Lines.N", "one field"}},
		"composite with a twin":  {tags{"_": "entity=x,unique=Age+Age"}, []string{"Age+Age", "twice"}},
		"tag inside a copy":      {tags{"Copy.Name": "index"}, []string{"field Copy", "copy of an entity"}},
	} {
		t.Run(name, func(t *testing.T) {
			var opts []mapper.RegisterOption
			for field, tag := range (tags{"_": "entity=x", "ID": "key"}) {
				if _, replaced := c.tags[field]; !replaced {
					opts = append(opts, mapper.Tag(field, tag))
				}
			}
			for field, tag := range c.tags {
				opts = append(opts, mapper.Tag(field, tag))
			}
			db, store := mockedDB(t)
			fails(t, registerError[untagged, int64](t, db, opts...), mapper.ErrInvalid, append(c.words, "untagged")...)
			wantEqual(t, storedEntries(t, store, "$catalog"), nil)
		})
	}
}

// holder is an entity with one field of any type.
type holder[V any] struct {
	_  struct{} `kv:"entity=holders"`
	ID int      `kv:"key"`
	V  V
}

func TestRegisterRefusesFieldsThatWouldNotComeBack(t *testing.T) {
	type secretive struct{ n int } //nolint:unused // only its type matters
	type indexed struct {
		N int `kv:"index"`
	}
	type chain struct {
		N    int `kv:"index"`
		Next *chain
	}
	db, _ := mockedDB(t)
	for word, err := range map[string]error{
		"chan int":         registerError[holder[chan int], int](t, db),
		"func()":           registerError[holder[[]func()], int](t, db),
		"complex128":       registerError[holder[complex128], int](t, db),
		"error":            registerError[holder[error], int](t, db),
		"map's keys":       registerError[holder[map[float64]int], int](t, db),
		"only unexported":  registerError[holder[*secretive], int](t, db),
		"sync.Mutex":       registerError[holder[sync.Mutex], int](t, db),
		"join or backref":  registerError[holder[lazy.One[country]], int](t, db),
		"inside a map":     registerError[holder[map[string]indexed], int](t, db),
		"contains itself":  registerError[holder[chain], int](t, db),
		"field V.Inner.Ch": registerError[holder[struct{ Inner struct{ Ch chan int } }], int](t, db),
	} {
		fails(t, err, mapper.ErrInvalid, "holder", "field V", word)
	}
	register[holder[chan int], int](t, db, mapper.Tag("V", "-"))
}

func TestRegisterDropsNoTagSilently(t *testing.T) {
	type hidden struct {
		n int `kv:"index"` //nolint:unused // only its tag matters
	}
	type twice struct {
		N int `kv:"index" kv:"unique"` //nolint:staticcheck // the mistake under test
	}
	type Base struct{ N int }
	type named struct {
		Base `kv:"name=base"`
	}
	db, _ := mockedDB(t)
	fails(t, registerError[holder[struct {
		hidden
		X int
	}], int](t, db), mapper.ErrInvalid, "unexported")
	fails(t, registerError[holder[twice], int](t, db), mapper.ErrInvalid, "field V.N", "two kv tags")
	fails(t, registerError[holder[named], int](t, db, mapper.Tag("V.N", "unique")), mapper.ErrInvalid, "V.N", "V.Base.N")
}

func TestRegisterRefusesWrongTypes(t *testing.T) {
	db, _ := mockedDB(t)
	fails(t, registerError[country, int](t, db), mapper.ErrInvalid, "field Code", "Register[country, string]")
	fails(t, registerError[*country, string](t, db), mapper.ErrInvalid, "without a *")
	fails(t, registerError[int, int](t, db), mapper.ErrInvalid, "struct")
}

func TestRegisterRefusesAKeyWithAnUnstoredPart(t *testing.T) {
	type Part struct {
		A int
		b int //nolint:unused // keys that differ in it would be one
	}
	type Whole struct{ A int }
	type hiding struct{ Part }
	type skipping struct {
		Whole `kv:"-"`
		B     int
	}
	type pointing struct {
		*Whole
		B int
	}
	type promoting struct {
		Whole
		time.Time
	}
	db, _ := mockedDB(t)
	fails(t, registerError[keyed[hiding], hiding](t, db), mapper.ErrInvalid, "every field stored")
	fails(t, registerError[keyed[skipping], skipping](t, db), mapper.ErrInvalid, "every field stored")
	fails(t, registerError[keyed[pointing], pointing](t, db), mapper.ErrInvalid, "every field stored")
	register[keyed[promoting], promoting](t, db)
}

func TestAJoinIsCheckedThoughTheCatalogKnowsBothSides(t *testing.T) {
	type trip struct {
		_       struct{} `kv:"entity=trips"`
		ID      int      `kv:"key"`
		To      int      `kv:"ref=countries"`
		Country *country
	}
	db, _ := mockedDB(t)
	register[trip, int](t, db, mapper.Tag("Country", "-"))
	register[country, string](t, db)
	fails(t, registerError[trip, int](t, db, mapper.Tag("Country", "join=To")), mapper.ErrInvalid, "To", "string")
}

func TestTagDeclaresAnEntityWithoutStructTags(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		c := register[untagged, int64](t, db, mapper.Tag("_", "entity=x"), mapper.Tag("ID", "key"), mapper.Tag("ID", "auto"),
			mapper.Tag("Pair.A", "unique"), mapper.Tag("Name", "ref=countries"), mapper.Tag("One", "join=Name"))
		v := &untagged{One: &country{Code: "cz"}}
		ok(t, c.Saving("One").Put(t.Context(), v))
		wantEqual(t, fetch(t, c.With("One"), v.ID), v)
		fails(t, c.Put(t.Context(), &untagged{}), mapper.ErrExists, "Pair.A")
	})
}

func TestEmbeddedStructsBringTheirTags(t *testing.T) {
	type Model struct {
		ID      int64 `kv:"key,auto"`
		Version int   `kv:"version"`
	}
	type contact struct {
		Email string `kv:"unique"`
	}
	type member struct {
		_ struct{} `kv:"entity=members"`
		*Model
		contact
	}
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		members := register[member, int64](t, db)
		ada := &member{contact: contact{"ada@example.com"}}
		ok(t, members.Put(t.Context(), ada))
		wantEqual(t, ada.Model, &Model{ID: 1, Version: 1})
		wantEqual(t, fetch(t, members, 1), ada)
		fails(t, members.Put(t.Context(), &member{contact: ada.contact}), mapper.ErrExists, "field Email")
	})
}

func TestRegisterIsSafeFromManyGoroutines(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		together(t, 8, func(i int) error {
			people, err := mapper.Register[person, int64](t.Context(), db)
			if err != nil {
				return err
			}
			return people.Put(t.Context(), &person{ID: int64(i + 1)})
		})
		wantCount(t, register[person, int64](t, db), 8)
	})
}

func TestReadOnlyRegistersOnlyWhatTheStoreKnows(t *testing.T) {
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "app.db")
	db, err := mapper.Open(ctx, path)
	ok(t, err)
	ok(t, register[person, int64](t, db).Put(ctx, &person{Name: "Ada"}))
	ok(t, db.Close())

	db, err = mapper.Open(ctx, path, mapper.ReadOnly())
	ok(t, err)
	defer db.Close()
	people := register[person, int64](t, db)
	wantEqual(t, fetch(t, people, 1).Name, "Ada")
	fails(t, people.Delete(ctx, 1), mapper.ErrInvalid, "read-only")
	fails(t, registerError[holder[int], int](t, db), mapper.ErrInvalid, "read-only")
}

func TestRegisterRefusesANilDB(t *testing.T) {
	for _, db := range []*mapper.DB{nil, {}} {
		fails(t, errorOf(mapper.Register[person, int64](t.Context(), db)), mapper.ErrInvalid, "Open")
	}
}
