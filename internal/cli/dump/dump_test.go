package dump_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

type note struct {
	_    struct{} `kv:"entity=notes"`
	ID   int      `kv:"key,auto"`
	Text string
}

func must[T any](t *testing.T) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func notesIn(t *testing.T, store stores.Store) *mapper.Collection[note, int] {
	db := must[*mapper.DB](t)(mapper.New(t.Context(), store))
	return must[*mapper.Collection[note, int]](t)(mapper.Register[note, int](t.Context(), db))
}

func texts(t *testing.T, notes *mapper.Collection[note, int]) (all []string) {
	for _, n := range must[[]*note](t)(notes.Where().List(t.Context())) {
		all = append(all, n.Text)
	}
	return all
}

func TestImportReadsFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"a byte-order mark, CRLF and blank lines": "\ufeff{\"text\":\"a\"}\r\n\r\n{\"text\":\"b\"}\r\n\r\n",
		"an array on one line":                    `[{"text":"a"},{"text":"b"}]`,
		"UTF-16":                                  "\xff\xfe" + strings.Join(strings.Split(`{"text":"a"} {"text":"b"}`, ""), "\x00") + "\x00",
	} {
		store := mock.NewStore()
		notes := notesIn(t, store)
		_, err := dump.Import(t.Context(), core.New(store), strings.NewReader(text), dump.Options{Entity: "notes"})
		if got := texts(t, notes); err != nil || !slices.Equal(got, []string{"a", "b"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAnErrorFarIntoTheInputNamesItsLine(t *testing.T) {
	store := mock.NewStore()
	notesIn(t, store)
	text := "[\n" + strings.Repeat("{\r\n\"Text\": \"a\"}\n,\n", 20_000)
	for last, want := range map[string]string{"{\n\"Text\": 1}]": "line 60003: field Text", "{]": "line 60002: this is not JSON", "{}": "line 60002: this is not JSON"} {
		_, err := dump.Import(t.Context(), core.New(store), strings.NewReader(text+last), dump.Options{Entity: "notes"})
		if !errors.Is(err, errs.ErrInvalid) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnInterruptedImportTakesBackOnlyItsOwnWrites(t *testing.T) {
	store := mock.NewStore()
	notes := notesIn(t, store)
	if err := notes.Put(t.Context(), &note{ID: 1, Text: "old"}); err != nil {
		t.Fatal(err)
	}
	var input bytes.Buffer
	for i := range 500 {
		fmt.Fprintf(&input, `{"ID":%d,"Text":"new %d"}`, 1+i%50+i/100*50, i) // each key twice
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := dump.Import(ctx, core.New(store), &input, dump.Options{Entity: "notes", Replace: true, Progress: func(stage string, _ int) {
		if stage == "written" {
			interrupt()
			if err := notes.Put(t.Context(), &note{ID: 2, Text: "theirs"}); err != nil {
				t.Error(err)
			}
		}
	}})
	if got := texts(t, notes); !errors.Is(err, context.Canceled) || !slices.Equal(got, []string{"old", "theirs"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnExportImportsIntoAShardedStore(t *testing.T) {
	from := mock.NewStore()
	to := mock.NewShardedStore()
	if err := notesIn(t, from).Put(t.Context(), &note{Text: "a"}, &note{Text: "b"}); err != nil {
		t.Fatal(err)
	}
	var export bytes.Buffer
	if err := dump.Export(t.Context(), &export, must[untyped.Catalog](t)(untyped.Load(t.Context(), core.New(from)))); err != nil {
		t.Fatal(err)
	}
	must[dump.Result](t)(dump.Import(t.Context(), core.New(to), &export, dump.Options{}))
	_, err := dump.Import(t.Context(), core.New(to), strings.NewReader(`{"Text":"c"} {"ID":1}`), dump.Options{Entity: "notes"})
	if got := texts(t, notesIn(t, to)); !errors.Is(err, errs.ErrExists) || !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func inUTF16(order binary.AppendByteOrder, units ...[]uint16) string {
	text := order.AppendUint16(nil, 0xfeff)
	for _, unit := range slices.Concat(units...) {
		text = order.AppendUint16(text, unit)
	}
	return string(text)
}

func units(text string) []uint16 { return utf16.Encode([]rune(text)) }

func TestMalformedTextIsRefusedAndNotReplaced(t *testing.T) {
	const before, after = "{}\n{\"Text\":\"a", `b"}`
	store := mock.NewStore()
	notes := notesIn(t, store)
	for text, cause := range map[string]string{
		before + `\ud800` + after:          "surrogate",
		before + `\udc00` + after:          "surrogate",
		before + `\ud800\u0041` + after:    "surrogate",
		before + `\ud800"}`:                "surrogate",
		before + "\xff" + after:            "UTF-8",
		"\ufeff" + before + "\xff" + after: "UTF-8",
		inUTF16(binary.LittleEndian, units(before), []uint16{0xd800}, units(after)): "surrogate",
		inUTF16(binary.BigEndian, units(before), []uint16{0xdc00}, units(after)):    "surrogate",
		inUTF16(binary.BigEndian, units(before)) + "\x00":                           "within a character",
	} {
		_, err := dump.Import(t.Context(), core.New(store), strings.NewReader(text), dump.Options{Entity: "notes"})
		if !errors.Is(err, errs.ErrInvalid) || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want an error about %s", text, err, cause)
		}
	}
	want := strings.Repeat("😀\ufffd", 5000) // pairs fall across the ends of buffers
	text := inUTF16(binary.BigEndian, units(`{"Text":"`+want+`"}`))
	must[dump.Result](t)(dump.Import(t.Context(), core.New(store), strings.NewReader(text), dump.Options{Entity: "notes"}))
	if got := texts(t, notes); !slices.Equal(got, []string{want}) {
		t.Errorf("got %.40q", got)
	}
}

func TestReplacingARecordRaisesItsVersion(t *testing.T) {
	type page struct {
		_       struct{} `kv:"entity=pages"`
		ID      int      `kv:"key"`
		Text    string
		Version int `kv:"version"`
	}
	ctx := t.Context()
	store := mock.NewStore()
	pages := must[*mapper.Collection[page, int]](t)(mapper.Register[page, int](ctx, must[*mapper.DB](t)(mapper.New(ctx, store))))
	for _, c := range []struct {
		member string
		want   int
	}{{`,"Version":5`, 5}, {`,"Version":2`, 6}, {`,"Version":6`, 6}, {`,"Version":6,"Text":"b"`, 7}, {``, 8}, {`,"Version":-1`, 9}, {`,"Version":20`, 20}} {
		must[dump.Result](t)(dump.Import(ctx, core.New(store), strings.NewReader(`{"ID":1`+c.member+`}`), dump.Options{Entity: "pages", Replace: true}))
		if got := must[*page](t)(pages.Get(ctx, 1)).Version; got != c.want {
			t.Errorf("%s: got the version %d, want %d", c.member, got, c.want)
		}
	}
}

func TestAnExportOfSomeEntitiesGivesANewStoreTheAppliedSteps(t *testing.T) {
	runs := 0
	steps := []migrate.Step{{Name: "count", Run: func(context.Context, *migrate.Migration) error { runs++; return nil }}}
	migrates := func(store stores.Store) bool {
		before := runs
		must[any](t)(nil, migrate.Run(t.Context(), must[*mapper.DB](t)(mapper.New(t.Context(), store)), steps))
		return runs > before
	}
	withNote := func(id int) stores.Store {
		store := mock.NewStore()
		must[any](t)(nil, notesIn(t, store).Put(t.Context(), &note{ID: id, Text: "a"}))
		return store
	}
	source := withNote(1)
	migrated := withNote(2)
	migrates(source)
	migrates(migrated)
	var export strings.Builder
	must[any](t)(nil, dump.Export(t.Context(), &export, must[untyped.Catalog](t)(untyped.Load(t.Context(), core.New(source))), "notes"))

	for name, c := range map[string]struct {
		store           stores.Store
		copies, records int
	}{
		"a new store":                   {mock.NewStore(), 1, 2},
		"a new store, from two exports": {mock.NewStore(), 2, 3},
		"a store with steps of its own": {migrated, 1, 1},
	} {
		input := strings.NewReader(strings.Repeat(export.String(), c.copies))
		result, err := dump.Import(t.Context(), core.New(c.store), input, dump.Options{Replace: c.copies > 1})
		if pending := migrates(c.store); err != nil || result.Imported != c.records || pending {
			t.Errorf("%s: imported %d (%v), and the step ran: %v", name, result.Imported, err, pending)
		}
	}
}
