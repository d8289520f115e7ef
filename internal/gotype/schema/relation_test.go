package schema_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
)

// lazyMany is laid out as a lazy.Many, and so counts as one.
type lazyMany[T any] struct {
	handle  deferred.Handle
	records []*T
}

func assigned[T any](records ...*T) lazyMany[T] {
	return lazyMany[T]{handle: deferred.Handle{State: deferred.Assigned}, records: records}
}

type author struct {
	_     struct{} `kv:"entity=authors"`
	ID    int64    `kv:"key"`
	Books []*book  `kv:"backref=AuthorID,order=-Year+Title"`
}

type book struct {
	_        struct{} `kv:"entity=books"`
	ID       int64    `kv:"key"`
	Title    string
	Year     int
	AuthorID int64
	Labels   []string
}

type credit struct {
	AuthorID int64   `kv:"ref=authors"`
	Author   *author `kv:"join=AuthorID"`
}

type cover struct {
	Editor *author `kv:"join=EditorID"` // a field of the entity, not of this struct
}

type anthology struct {
	_         struct{}         `kv:"entity=anthologies"`
	ID        int64            `kv:"key"`
	EditorID  int64            `kv:"ref=authors"`
	Editor    *author          `kv:"join=EditorID"`
	ReaderIDs []int64          `kv:"ref=authors"`
	Readers   lazyMany[author] `kv:"join=ReaderIDs"`
	Credits   []credit
	Cover     *cover
}

func relation(t *testing.T, m *schema.Model, name string) *schema.Relation {
	t.Helper()
	for _, r := range m.Relations {
		if r.Name == name {
			return r
		}
	}
	t.Fatalf("no relation is named %s", name)
	return nil
}

func TestJoinsOfOneRefFieldShareIt(t *testing.T) {
	m := build[anthology](t, nil)
	editor := relation(t, m, "Editor")
	equal(t, "entity", editor.RefEntity, "authors")
	equal(t, "shared with the cover's", editor.Ref == relation(t, m, "Cover.Editor").Ref, true)
	equal(t, "shared with the readers'", editor.Ref == relation(t, m, "Readers").Ref, false)
}

func TestEachStructInAListOwnsItsJoin(t *testing.T) {
	r := relation(t, build[anthology](t, nil), "Credits.Author")
	a := anthology{Credits: make([]credit, 2)}
	owners := r.Owners(nil, mem.Of(&a))
	if r.Direct() || len(owners) != 2 {
		t.Fatalf("direct is %v, with %d owners", r.Direct(), len(owners))
	}
	ada := &author{ID: 1}
	r.Fill(owners[1], []mem.Pointer{mem.Of(ada)}, deferred.Handle{})
	equal(t, "credits", a.Credits, []credit{{}, {Author: ada}})
}

func TestAJoinBehindANilPointerHasNoOwner(t *testing.T) {
	r := relation(t, build[anthology](t, nil), "Cover.Editor")
	var a anthology
	equal(t, "owners", len(r.Owners(nil, mem.Of(&a))), 0)
	a.Cover = new(cover)
	if owners := r.Owners(nil, mem.Of(&a)); len(owners) != 1 || owners[0] != mem.Of(&a) {
		t.Errorf("got the owners %v, want the entity", owners)
	}
}

func TestAnUnloadedRelationDiffersFromAnEmptyOne(t *testing.T) {
	var ada author
	var a anthology
	books := relation(t, build[author](t, nil), "Books")
	readers := relation(t, build[anthology](t, nil), "Readers")
	check := func(want bool) {
		t.Helper()
		_, known := books.Records(mem.Of(&ada))
		equal(t, "a plain field is known", known, want)
		_, known = readers.Records(mem.Of(&a))
		equal(t, "a lazy field is known", known, want)
	}
	check(false)
	ada.Books = []*book{}
	a.Readers = assigned[author]()
	check(true)
}

func TestASnapshotRestoresALazyFieldAndItsState(t *testing.T) {
	r := relation(t, build[anthology](t, nil), "Readers")
	a := anthology{Readers: assigned(&author{ID: 1})}
	restore := r.Snapshot(mem.Of(&a))

	r.Fill(mem.Of(&a), []mem.Pointer{mem.Of(&author{ID: 2})}, deferred.Handle{State: deferred.Loaded})
	filled, _ := r.Records(mem.Of(&a))
	equal(t, "filled", mem.Typed[author](filled), []*author{{ID: 2}})

	restore()
	restored, _ := r.Records(mem.Of(&a))
	equal(t, "restored", mem.Typed[author](restored), []*author{{ID: 1}})
	equal(t, "state", r.Handle(mem.Of(&a)).State, deferred.Assigned)
}

func TestAJoinThatDoesNotFitItsRefIsRefused(t *testing.T) {
	type shelf struct {
		_       struct{} `kv:"entity=shelves"`
		ID      int64    `kv:"key"`
		Key     int64    `kv:"ref=books"`
		Keys    []int64  `kv:"ref=books"`
		Credits []credit
		One     *line
		Many    []*line
		Values  []line
	}
	for _, c := range []struct{ field, tag, says string }{
		{"One", "join=Keys", "a list of keys needs a []*T"},
		{"Many", "join=Key", "a single key needs a *T"},
		{"One", "join=ID", "needs a tag ref=ENTITY"},
		{"One", "join=Missing", `no stored field is named "Missing"`},
		{"Many", "join=Credits.AuthorID", "lie inside a list"},
		{"Values", "join=Keys", "related records go in a *T"},
	} {
		wantInvalid(t, buildError[shelf](tags{c.field: c.tag}), c.field, c.says)
	}
}

func TestABackrefLinksToTheTargetsRefField(t *testing.T) {
	authors := build[author](t, nil)
	r := relation(t, authors, "Books")
	equal(t, "order", r.Order(), []string{"-Year", "Title"})
	back, err := authors.Link(r, build[book](t, tags{"AuthorID": "ref=authors,index"}))
	if err != nil {
		t.Fatal(err)
	}
	var b book
	equal(t, "error", back.Set(mem.Of(&b), []byte{7}), nil)
	equal(t, "ref", b.AuthorID, 7)
}

func TestARelationThatDoesNotFitItsTargetIsRefused(t *testing.T) {
	type publisher struct {
		_    struct{} `kv:"entity=publishers"`
		ID   int64    `kv:"key"`
		Key  int64    `kv:"ref=magazines"`
		One  *book
		Many []*book
	}
	for _, c := range []struct{ field, tag, targetTag, says string }{
		{"One", "join=Key", "", "Key refers to magazines"},
		{"Many", "backref=AuthorID", "index", "needs the tag ref=publishers"},
		{"Many", "backref=AuthorID", "ref=publishers", "tag it index"},
		{"One", "backref=AuthorID", "ref=publishers,index", "to be unique"},
		{"Many", "backref=AuthorID,order=Labels", "ref=publishers,index", "field Labels has no order"},
	} {
		added := tags{"One": "-", "Many": "-"}
		added[c.field] = c.tag
		m := build[publisher](t, added)
		_, err := m.Link(relation(t, m, c.field), build[book](t, tags{"AuthorID": c.targetTag}))
		wantInvalid(t, err, c.field, c.says)
	}
}
