package dump_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mock"
)

func TestInputThatIsNeitherLinesNorOneArrayIsRefused(t *testing.T) {
	store := mock.NewStore()
	notesIn(t, store)
	for input, cause := range map[string]string{
		"":                             "empty",
		"\ufeff \r\n":                  "empty",
		"[][]":                         "more follows the array",
		`[{"Text":"a"}]{"Text":"b"}`:   "more follows the array",
		"{\"Text\":\"a\"}\n[]":         "line 2: a record must be a JSON object",
		`{"Text":"a"} [{"Text":"b"}] `: "a record must be a JSON object",
	} {
		err := importInto(t, store, "notes", input)
		if !errors.Is(err, errs.ErrInvalid) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", input, err, cause)
		}
	}
	must[any](t)(nil, importInto(t, store, "notes", "[]\n"))
	wantCount(t, store, "notes", 0)
}

func TestTheMembersOfAnExportMayBeInAnyOrder(t *testing.T) {
	const export = `{"format":1,"entities":[{"name":"notes","type":{"kind":"struct","fields":[{"name":"ID","kind":"int64"},` +
		`{"name":"Text","kind":"string"}]},"codecs":["msgpack"],"key":"ID","auto":true}],"$kvmap":"export"}
{"entity":"notes","$kvmap":"records"}
{"Text":"$kvmap","ID":1}
{"$kvmap":"end"}`
	store := mock.NewStore()
	must[any](t)(nil, importInto(t, store, "", export))
	if got := texts(t, notesIn(t, store)); !slices.Equal(got, []string{"$kvmap"}) {
		t.Errorf("got %q", got)
	}
	if err := importInto(t, store, "notes", export); err == nil || !strings.Contains(err.Error(), "this is an export") {
		t.Errorf("with an entity: got %v", err)
	}
	_, headless, _ := strings.Cut(export, "\n")
	if err := importInto(t, store, "", headless); err == nil || !strings.Contains(err.Error(), "first line") {
		t.Errorf("without the first line: got %v", err)
	}
}
