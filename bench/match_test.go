package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/analyzer/simple"
	"github.com/blevesearch/bleve/v2/search/query"
	"gorm.io/gorm"

	"github.com/kvmap/kvmap/mapper"
)

// Note is a record of the search workload.
type Note struct {
	_    struct{} `kv:"entity=notes"`
	ID   int64    `kv:"key"`
	Body string   `kv:"words"`
}

const (
	matchLimit     = 20
	noteWords      = 20
	vocabularySize = 20_000
)

// wordOfRank returns a word of letters alone, which every tokenizer leaves as it is.
func wordOfRank(rank int) string {
	word := []byte("w")
	for range 4 {
		word = append(word, byte('a'+rank%26))
		rank /= 26
	}
	return string(word)
}

// someNotes draws words by Zipf's law, as a language does.
func someNotes(n int) []*Note {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.05, 2, vocabularySize-1)
	notes := make([]*Note, n)
	for i := range notes {
		words := make([]string, noteWords)
		for j := range words {
			words[j] = wordOfRank(int(zipf.Uint64()))
		}
		notes[i] = &Note{ID: int64(i + 1), Body: strings.Join(words, " ")}
	}
	return notes
}

// searcher finds up to matchLimit notes that have two words.
type searcher struct {
	name string
	find func(first, second string) []*Note
}

func kvmapSearcher(b *testing.B, notes []*Note) searcher {
	db := must(mapper.Open(ctx, "bolt:"+storePath(b.TempDir())))
	c := must(mapper.Register[Note, int64](ctx, db))
	for part := range slices.Chunk(notes, 5000) {
		check(b, c.Insert(ctx, part...))
	}
	b.Cleanup(func() { check(b, db.Close()) })
	return searcher{"kvmap", func(first, second string) []*Note {
		return must(c.Where(mapper.Match("Body", first+" "+second)).Limit(matchLimit).List(ctx))
	}}
}

// fts5Searcher keeps no positions, which Match has no use for, and merges the index into one segment.
func fts5Searcher(b *testing.B, notes []*Note) searcher {
	db := must(connectGorm(sqliteDialect(b.TempDir())))
	b.Cleanup(func() { check(b, must(db.DB()).Close()) })
	check(b, db.AutoMigrate(&Note{}))
	err := db.Exec("CREATE VIRTUAL TABLE words USING fts5(body, content=notes, content_rowid=id, detail=none)").Error
	if err != nil {
		b.Fatalf("%v: with cgo, SQLite needs -tags sqlite_fts5", err)
	}
	check(b, db.Transaction(func(tx *gorm.DB) error { return tx.Create(notes).Error }))
	check(b, db.Exec("INSERT INTO words(words) VALUES ('rebuild'), ('optimize')").Error)
	const search = "SELECT rowid AS id, body FROM words WHERE words MATCH ? ORDER BY rowid LIMIT ?"
	return searcher{"fts5", func(first, second string) (found []*Note) {
		check(b, db.Raw(search, first+" "+second, matchLimit).Scan(&found).Error)
		return found
	}}
}

// bleveSearcher does no scoring, and returns any of the matches, which spares it a sort. One
// batch gives it one segment.
func bleveSearcher(b *testing.B, notes []*Note) searcher {
	body := bleve.NewTextFieldMapping()
	body.Analyzer = simple.Name
	body.IncludeTermVectors = false
	body.IncludeInAll = false
	body.DocValues = false
	body.SkipFreqNorm = true
	mapping := bleve.NewIndexMapping()
	mapping.DefaultMapping = bleve.NewDocumentStaticMapping()
	mapping.DefaultMapping.AddFieldMappingsAt("Body", body)
	index := must(bleve.New(storePath(b.TempDir()), mapping))
	b.Cleanup(func() { check(b, index.Close()) })
	batch := index.NewBatch()
	for _, n := range notes {
		check(b, batch.Index(strconv.FormatInt(n.ID, 10), map[string]string{"Body": n.Body}))
	}
	check(b, index.Batch(batch))
	return searcher{"bleve", func(first, second string) (found []*Note) {
		both := bleve.NewMatchQuery(first + " " + second)
		both.SetField("Body")
		both.SetOperator(query.MatchQueryOperatorAnd)
		request := bleve.NewSearchRequestOptions(both, matchLimit, 0, false)
		request.Score = bleve.ScoreNone
		request.Fields = []string{"Body"}
		for _, hit := range must(index.Search(request)).Hits {
			found = append(found, &Note{ID: must(strconv.ParseInt(hit.ID, 10, 64)), Body: hit.Fields["Body"].(string)})
		}
		return found
	}}
}

// wordClass is a range of ranks in the vocabulary.
type wordClass struct {
	name        string
	from, count int
}

var (
	commonWords = wordClass{"common", 0, 10}    // each in a fifth of the notes or more
	middleWords = wordClass{"middle", 50, 200}  // in 1 to 4 of a hundred
	rareWords   = wordClass{"rare", 2000, 5000} // in under 1 of a thousand
)

// wantMatches checks that a searcher finds as many notes as there are, up to the limit, and only right ones.
func wantMatches(b *testing.B, s searcher, notes []*Note, pair [2]string) {
	matches := func(n *Note) bool { return strings.Contains(n.Body, pair[0]) && strings.Contains(n.Body, pair[1]) }
	want := 0
	for i := 0; i < len(notes) && want < matchLimit; i++ {
		if matches(notes[i]) {
			want++
		}
	}
	found := s.find(pair[0], pair[1])
	if len(found) != want || slices.ContainsFunc(found, func(n *Note) bool { return !matches(n) || *n != *notes[n.ID-1] }) {
		b.Fatalf("%s found %d notes for %v, and %d match", s.name, len(found), pair, want)
	}
}

// BenchmarkMatch gives the searchers turns, and reports the time of a search for each.
func BenchmarkMatch(b *testing.B) {
	notes := someNotes(100_000)
	searchers := []searcher{fts5Searcher(b, notes), bleveSearcher(b, notes), kvmapSearcher(b, notes)}
	random := rand.New(rand.NewPCG(3, 4))
	draw := func(c wordClass) string { return wordOfRank(c.from + random.IntN(c.count)) }
	for _, classes := range [][2]wordClass{
		{commonWords, commonWords}, {commonWords, middleWords}, {commonWords, rareWords},
		{middleWords, middleWords}, {rareWords, middleWords}, {rareWords, rareWords},
	} {
		b.Run(fmt.Sprintf("%s+%s", classes[0].name, classes[1].name), func(b *testing.B) {
			pairs := make([][2]string, 100)
			for i := range pairs {
				pairs[i] = [2]string{draw(classes[0]), draw(classes[1])}
			}
			for _, s := range searchers {
				for _, pair := range pairs[:5] {
					wantMatches(b, s, notes, pair)
				}
			}
			spent := make([]time.Duration, len(searchers))
			for b.Loop() {
				for i, s := range searchers {
					start := time.Now()
					for _, pair := range pairs {
						s.find(pair[0], pair[1])
					}
					spent[i] += time.Since(start)
				}
			}
			b.ReportMetric(0, "ns/op")
			for i, s := range searchers {
				b.ReportMetric(float64(spent[i].Microseconds())/float64(b.N*len(pairs)), s.name+"-µs")
			}
		})
	}
}
