package main

import (
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
)

// verifiedAnswers returns the answers from a loaded store, in which Verify must find nothing.
func verifiedAnswers(t *testing.T, url string) string {
	var out strings.Builder
	must(t, withShop(t.Context(), url, func(s *shop) error {
		if problems, err := s.db.Verify(t.Context()); err != nil || len(problems) > 0 {
			t.Errorf("Verify: %v, %v", problems, err)
		}
		return s.answerAll(t.Context(), &out)
	}))
	return out.String()
}

// documentsByShard asks the shards how many documents they hold.
func documentsByShard(t *testing.T, cluster *servertest.Mongo) map[string]int {
	var stats struct {
		Raw map[string]struct{ Objects int }
	}
	must(t, cluster.Client.Database(servertest.MongoDatabase).RunCommand(t.Context(), bson.M{"dbStats": 1}).Decode(&stats))
	documents := map[string]int{}
	for shard, s := range stats.Raw {
		documents[shard] = s.Objects
	}
	return documents
}

// checkSpread fails unless each of two shards has got at least 40% of the documents that fill adds.
func checkSpread(t *testing.T, cluster *servertest.Mongo, fill func()) {
	before := documentsByShard(t, cluster)
	fill()
	var added []int
	for shard, n := range documentsByShard(t, cluster) {
		added = append(added, n-before[shard])
	}
	if len(added) != 2 || 10*min(added[0], added[1]) <= 4*(added[0]+added[1]) {
		t.Errorf("the shards got %v documents, want about half each", added)
	}
}

func TestTwoShardsGiveTheAnswersOfAFile(t *testing.T) {
	cluster := servertest.SharedMongo(t, 2)
	data := madeUpShop(t)
	file := "bolt:" + filepath.Join(t.TempDir(), "sakila.db")
	must(t, run(t.Context(), new(strings.Builder), file, data))
	want := verifiedAnswers(t, file)
	if strings.Contains(want, "null") || strings.Contains(want, "[[0]]") {
		t.Fatalf("a question has no answer in the made-up shop:\n%s", want)
	}
	fills := map[string]func(t *testing.T, url string){
		"loaded": func(t *testing.T, url string) { must(t, run(t.Context(), new(strings.Builder), url, data)) },
		"copied": func(t *testing.T, url string) {
			from := servertest.Open(t, file, stores.Options{})
			must(t, migrate.Copy(t.Context(), from, servertest.Open(t, url, stores.Options{}), migrate.CopyOptions{}))
		},
	}
	for name, fill := range fills {
		t.Run(name, func(t *testing.T) {
			url := cluster.URL()
			checkSpread(t, cluster, func() { fill(t, url) })
			if got := verifiedAnswers(t, url); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}
