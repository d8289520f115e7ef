package browse_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestALongResultFollowsAnUnindexedReferenceBackInTwoScans(t *testing.T) {
	type tag struct {
		_  struct{} `kv:"entity=tags"`
		ID int      `kv:"key"`
	}
	type post struct {
		_    struct{} `kv:"entity=posts"`
		ID   int      `kv:"key"`
		Tags []int    `kv:"ref=tags"`
	}
	const n = 8 * query.StreamChunk
	ctx := t.Context()
	store := mock.NewStore()
	typed := must(mapper.New(ctx, store))
	tags := must(mapper.Register[tag, int](ctx, typed))
	posts := must(mapper.Register[post, int](ctx, typed))
	for id := 1; id <= n; id++ {
		must(0, tags.Put(ctx, &tag{ID: id}))
	}
	must(0, posts.Put(ctx, &post{ID: 1, Tags: []int{1, n, n}}, &post{ID: 2, Tags: []int{n}}))

	all := must(untyped.Load(ctx, core.New(store)))
	parents := must(all.Find("tags"))
	view := must(browse.NewView(all, parents, []string{"posts"}))
	scans := store.On(mock.Scan).In("posts").Always().Delay(0)
	var joined []string
	must(0, parents.Select(ctx, query.Spec{}, func(chunk []untyped.Document) error {
		for _, d := range must(view.Complete(ctx, chunk)) {
			if text := string(must(jsondoc.Append(nil, view.Type, d))); !strings.HasSuffix(text, `"@posts":[]}`) {
				joined = append(joined, text)
			}
		}
		return nil
	}))
	want := []string{
		`{"ID":1,"@posts":[{"ID":1,"Tags":[1,2048,2048]}]}`,
		`{"ID":2048,"@posts":[{"ID":1,"Tags":[1,2048,2048]},{"ID":2,"Tags":[2048]}]}`,
	}
	if !slices.Equal(joined, want) || scans.Struck() != 2 {
		t.Errorf("%d scans gave %q", scans.Struck(), joined)
	}
}
