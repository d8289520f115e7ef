package index_test

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

type point struct{ X, Y int }

type item struct {
	_     struct{} `kv:"entity=items"`
	ID    int      `kv:"key"`
	Name  string
	Nick  *string
	Owner int
	Tags  []string
	At    point
	Path  []point
}

var recordKey = tupleOf(7)

// tupleOf encodes strings, ints and nil.
func tupleOf(values ...any) []byte {
	var t []byte
	for _, value := range values {
		switch v := value.(type) {
		case string:
			t = tuple.AppendString(t, []byte(v))
		case int:
			t = tuple.AppendInt(t, int64(v))
		default:
			t = tuple.AppendNil(t)
		}
	}
	return t
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// prepare returns an index of items, and the document of a record.
func prepare(t *testing.T, def catalog.Index, record item) (*index.Index, []byte) {
	t.Helper()
	model, err := schema.Build(reflect.TypeFor[item](), nil)
	ok(t, err)
	x, err := index.New(model.Entity, def, nil)
	ok(t, err)
	document, err := model.Plan.Append(nil, mem.Of(&record))
	ok(t, err)
	return x, document
}

func on(fields string) catalog.Index { return catalog.Index{ID: 3, Fields: strings.Split(fields, "+")} }

func uniqueOn(fields string, optional ...string) catalog.Index {
	def := on(fields)
	def.Unique = true
	def.Optional = optional
	return def
}

// plain and unique return an entry of each form, as it is stored.
func plain(values ...any) stores.Entry {
	return stores.Entry{Key: slices.Concat(tupleOf(values...), recordKey)}
}

func unique(values ...any) stores.Entry {
	return stores.Entry{Key: tupleOf(values...), Value: recordKey}
}

// wantEntries demands a record's entries, and that each leads back to the record.
func wantEntries(t *testing.T, def catalog.Index, record item, want ...stores.Entry) {
	t.Helper()
	x, document := prepare(t, def, record)
	var entries index.Entries
	ok(t, entries.Derive(x, recordKey, document))
	var got []stores.Entry
	for _, e := range entries.List {
		stored := stores.Entry{Key: e.Key, Value: e.Value(recordKey)}
		got = append(got, stored)
		key, err := x.RecordKey(stored)
		if err != nil || !bytes.Equal(key, recordKey) {
			t.Errorf("%s: the entry %x leads to %x, %v", x.Name(), e.Key, key, err)
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %x, want %x", x.Name(), got, want)
	}
}

func TestAPlainEntryIsTheValuesAndThenTheRecordKey(t *testing.T) {
	record := item{Name: "a", Owner: 5, At: point{1, 2}}
	wantEntries(t, on("Name"), record, plain("a"))
	wantEntries(t, on("Owner+Name"), record, plain(5, "a"))
	wantEntries(t, on("At+Name"), record, plain(1, 2, "a"))
	wantEntries(t, on("At.Y"), record, plain(2))
	wantEntries(t, on("Nick"), record, plain(nil))
}

func TestAUniqueEntryHasTheRecordKeyAsItsValue(t *testing.T) {
	wantEntries(t, uniqueOn("Name+Owner"), item{Name: "a", Owner: 5}, unique("a", 5))
	wantEntries(t, uniqueOn("Name+Owner"), item{}, unique("", 0))
	wantEntries(t, uniqueOn("Nick"), item{Nick: new("")}, unique(""))
}

func TestNilAndAZeroReferenceMayRepeatInAUniqueIndex(t *testing.T) {
	wantEntries(t, uniqueOn("At+Nick"), item{At: point{1, 2}}, plain(1, 2, nil))
	wantEntries(t, uniqueOn("Name+Owner", "Owner"), item{Name: "a"}, plain("a", 0))
	wantEntries(t, uniqueOn("Name+Owner", "Owner"), item{Owner: 5}, unique("", 5))
}

func TestAListGivesAnEntryForEachDistinctElementInOrder(t *testing.T) {
	record := item{Name: "n", Tags: []string{"b", "a", "b"}, Path: []point{{2, 9}, {1, 9}}}
	wantEntries(t, on("Tags"), record, plain("a"), plain("b"))
	wantEntries(t, on("Name+Tags"), record, plain("n", "a"), plain("n", "b"))
	wantEntries(t, uniqueOn("Tags"), record, unique("a"), unique("b"))
	wantEntries(t, on("Path.X"), record, plain(1), plain(2))
	wantEntries(t, on("Path.Y"), record, plain(9))
	wantEntries(t, on("Name+Tags"), item{Name: "n"})
}

func TestDerivingAgainReplacesTheEntries(t *testing.T) {
	x, first := prepare(t, on("Tags"), item{Tags: []string{"a", "b", "c"}})
	_, second := prepare(t, on("Tags"), item{Tags: []string{"d", "c"}})
	var entries index.Entries
	ok(t, entries.Derive(x, recordKey, first))
	ok(t, entries.Derive(x, recordKey, second))
	for tag, want := range map[string]bool{"a": false, "b": false, "c": true, "d": true} {
		if got := entries.Has(plain(tag).Key); got != want {
			t.Errorf("it has %q: %t", tag, got)
		}
	}
	ok(t, entries.Derive(x, recordKey, nil))
	if len(entries.List) > 0 {
		t.Errorf("no record has the entries %v", entries.List)
	}
}

func TestDerivingIntoAUsedBufferDoesNotAllocate(t *testing.T) {
	x, document := prepare(t, on("Name+Owner"), item{Name: "a"})
	var entries index.Entries
	if n := testing.AllocsPerRun(10, func() { ok(t, entries.Derive(x, recordKey, document)) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestDamagedInputIsAnError(t *testing.T) {
	x, document := prepare(t, on("At+Name"), item{Name: "abc"})
	if err := new(index.Entries).Derive(x, recordKey, document[:8]); err == nil {
		t.Error("a document that was cut short has entries")
	}
	if key, err := x.RecordKey(stores.Entry{Key: tupleOf(1, 2)}); err == nil {
		t.Errorf("an entry that was cut short leads to %x", key)
	}
}
