package query_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

type article struct {
	_    struct{} `kv:"entity=articles"`
	ID   int      `kv:"key"`
	Body string   `kv:"words"`
}

// someArticles returns articles in which each word is in every so many.
func someArticles(n int, every map[string]int) []article {
	articles := make([]article, n)
	for i := range articles {
		articles[i].ID = i + 1
		for word, step := range every {
			if (i+1)%step == 0 {
				articles[i].Body += word + " "
			}
		}
	}
	return articles
}

func match(text string) query.Cond { return is("Body", query.Match, text) }

// hasWords is Match for lower-case words with spaces between them.
func hasWords(body, text string) bool {
	have := strings.Fields(body)
	for word := range strings.FieldsSeq(text) {
		prefix, isPrefix := strings.CutSuffix(word, "*")
		if !slices.ContainsFunc(have, func(h string) bool { return h == word || isPrefix && strings.HasPrefix(h, prefix) }) {
			return false
		}
	}
	return text != ""
}

// The words are frequent enough for several rounds, for gets, and for a prefix that is too common to read.
func TestAnIntersectionGivesWhatAScanDoes(t *testing.T) {
	articles := someArticles(3000, map[string]int{"all": 1, "also": 2, "third": 3, "seventh": 7, "rare": 61, "rarer": 499})
	f := newFixture(t, articles...)
	words := []string{"all", "also", "third", "seventh", "rare", "rarer", "none", "al*", "rar*", "th*"}
	random := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		first := pick(random, words...) + " " + pick(random, words...) + " " + pick(random, "", pick(random, words...))
		second := pick(random, "", "", pick(random, words...)+" "+pick(random, words...))
		var want []int
		for _, a := range articles {
			if hasWords(a.Body, first) || hasWords(a.Body, second) {
				want = append(want, a.ID)
			}
		}
		spec := where(or(match(first), match(second)))
		unordered := f.list(f.plan(f.table(), query.Spec{Conds: spec.Conds, AnyOrder: true}), 100)
		wantIDs(t, slices.Sorted(slices.Values(unordered)), want...)
		if random.IntN(2) == 0 {
			spec = orderBy(spec, "-ID")
			slices.Reverse(want)
		}
		wantIDs(t, f.listByPages(f.table(), spec, len(want)/3+1), want...)
		if n := f.count(f.table(), spec); n != len(want) {
			t.Errorf("counted %d, want %d", n, len(want))
		}
		if t.Failed() {
			t.Fatalf("%q or %q, planned as %s", first, second, f.plan(f.table(), spec).Explain())
		}
		f.store.ResetCalls()
	}
}

// entryCounter counts the requests to a store, and the entries and records that they read.
type entryCounter struct {
	txn.Reader
	requests, entries, records int
}

func (c *entryCounter) add(space string) {
	if !strings.Contains(space, "$") {
		c.records++
	} else {
		c.entries++
	}
}

func (c *entryCounter) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	c.requests++
	for _, key := range keys {
		c.add(key.Space)
	}
	return c.Reader.Get(ctx, keys, visit)
}

func (c *entryCounter) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	c.requests++
	return c.Reader.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		c.add(ranges[i].Space)
		return visit(i, e)
	})
}

func TestMatchReadsInProportionToItsRarestWord(t *testing.T) {
	f := newFixture(t, someArticles(6000, map[string]int{"half": 2, "third": 3, "rare": 199})...)
	for _, test := range []struct {
		text                       string
		requests, entries, records int
	}{
		{"half rare", 3, 92, 15},
		{"rare half", 3, 92, 15},
		{"half rar*", 4, 92, 15},
		{"half third", 6, 288, 20},
		{"half none", 1, 32, 0},
	} {
		counter := &entryCounter{Reader: f.store}
		ids, err := newCursor(f.plan(f.table(), window(where(match(test.text)), 0, 20)), query.BulkChunk).List(t.Context(), counter)
		ok(t, err)
		if len(ids) != test.records || counter.records != test.records || counter.entries > test.entries || counter.requests > test.requests {
			t.Errorf("%+v: found %d, with %d requests for %d entries and %d records",
				test, len(ids), counter.requests, counter.entries, counter.records)
		}
	}
}
