package mappersuite_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

type leaflet struct {
	_      struct{} `kv:"entity=leaflets"`
	ID     int      `kv:"key"`
	Body   string
	Titles []*string
}

func wantMatches(ctx context.Context, t *testing.T, c *mapper.Collection[leaflet, int], field, text string, want ...int) {
	t.Helper()
	found, err := c.Where(mapper.Match(field, text)).List(ctx)
	ok(t, err)
	wantEqual(t, fmt.Sprint(text, qEach(found, func(l *leaflet) int { return l.ID })), fmt.Sprint(text, want))
}

func TestMatchFindsEveryWordInAnyOrder(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		c := register[leaflet, int](t, db)
		long := strings.Repeat("x", 5000)
		ok(t, c.Put(ctx,
			&leaflet{ID: 1, Body: "Crème brûlée, the CAFÉ's own.", Titles: []*string{new("Sweet"), nil, new("things")}},
			&leaflet{ID: 2, Body: "the cream of Straße 12 " + long},
			&leaflet{ID: 3},
		))
		check := func() {
			wantMatches(ctx, t, c, "Body", "BRULEE creme", 1)
			wantMatches(ctx, t, c, "Body", "cafe’s", 1)
			wantMatches(ctx, t, c, "Body", "cre*", 1, 2)
			wantMatches(ctx, t, c, "Body", "the stras* 12", 2)
			wantMatches(ctx, t, c, "Body", long, 2)
			wantMatches(ctx, t, c, "Titles", "things sweet", 1)
			for _, text := range []string{"cre", "creme cream", "", " * ?!"} {
				wantMatches(ctx, t, c, "Body", text)
			}
			wantCount(t, c, 3, mapper.Not(mapper.Match("Body", "")))
		}
		check()
		c = register[leaflet, int](t, db, ifKept(db, mapper.Tag("Body", "words"), mapper.Tag("Titles", "words,index,fold"))...)
		check()
		wantSound(t, db)
	})
}

func TestMatchInATransactionSeesItsWrites(t *testing.T) {
	db, _ := mockedDB(t)
	c := register[leaflet, int](t, db, mapper.Tag("Body", "words"))
	qImport(t, c, 200, func(i int) *leaflet { return &leaflet{ID: i + 1, Body: "red fox"} })
	ok(t, db.Update(t.Context(), func(ctx context.Context) error {
		for id := 1; id < 200; id++ {
			ok(t, c.Put(ctx, &leaflet{ID: id, Body: "red hen"}))
		}
		ok(t, c.Put(ctx, &leaflet{ID: 300, Body: "fox, red"}))
		wantMatches(ctx, t, c, "Body", "red fox", 200, 300)
		wantMatches(ctx, t, c, "Body", "red f*", 200, 300)
		return nil
	}))
}

func TestWordsRefusesWhatIsPastItsLimits(t *testing.T) {
	ctx := t.Context()
	db, _ := mockedDB(t)
	words := mapper.Tag("Body", "words")
	huge := &leaflet{ID: 1, Body: strings.Repeat("a ", 1<<19) + "b"}
	c := register[leaflet, int](t, db)
	ok(t, c.Put(ctx, huge))
	fails(t, registerError[leaflet, int](t, db, words), mapper.ErrTooLarge, "leaflets 1", "field Body")

	ok(t, c.Delete(ctx, 1))
	c = register[leaflet, int](t, db, words)
	err := c.Put(ctx, huge)
	fails(t, err, mapper.ErrTooLarge, "1048576")
	wantPlace(t, err, "leaflets", 1, "Body")

	var many strings.Builder
	for i := range 65 {
		fmt.Fprint(&many, i, " ")
	}
	fails(t, errorOf(c.Where(mapper.Match("Body", many.String())).List(ctx)), mapper.ErrTooLarge, "field Body", "64")
	fails(t, errorOf(c.Where(mapper.Match("ID", "1")).List(ctx)), mapper.ErrInvalid, "field ID", "needs a string")
}
