package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
)

// These benchmarks have inputs unlike the users of the main workload.

type document struct {
	_     struct{} `kv:"entity=documents"`
	ID    string   `kv:"key"`
	Owner int      `kv:"index"`
	Body  []byte
}

// timeDocuments loads n documents, and times the usual calls on them.
func timeDocuments(g *blog, n, bodySize int, key func(random generator) string) {
	const ownedByEach = 10
	random := newGenerator(11, 0)
	documents := generate(n, func(id int64) *document {
		return &document{ID: key(random), Owner: int(id) % (n / ownedByEach), Body: []byte(random.text(bodySize))}
	})
	url := ""
	load := func() {
		url = storeURL(g.B)
		db := must(mapper.Open(ctx, url))
		c := must(mapper.Register[document, string](ctx, db))
		for batch := range slices.Chunk(documents, min(batchSize, n/10)) {
			check(g.B, c.Insert(ctx, batch...))
		}
		check(g.B, db.Close())
	}
	g.each("Load", n, load)
	if url == "" { // the flags left out that benchmark
		load()
	}
	db := must(mapper.Open(ctx, url))
	defer func() { check(g.B, db.Close()) }()
	c := must(mapper.Register[document, string](ctx, db))
	g.each("Get", 1, func() { must(c.Get(ctx, documents[random.IntN(n)].ID)) })
	g.each("ByIndex", ownedByEach, func() {
		g.expect(len(must(c.Where(mapper.Eq("Owner", random.IntN(n/ownedByEach))).List(ctx))), ownedByEach)
	})
	g.each("All", n, func() { g.expect(drain(c.Where().All(ctx)), n) })
	g.each("Put", 1, func() {
		d := documents[random.IntN(n)]
		d.Body[0]++
		check(g.B, c.Put(ctx, d))
	})
}

func randomUUID(random generator) string {
	hex := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
	return strings.Join([]string{hex[:8], hex[8:12], hex[12:16], hex[16:20], hex[20:]}, "-")
}

func BenchmarkUUIDKeys(b *testing.B) {
	atSizes(b, func(g *blog) { timeDocuments(g, g.n, 100, randomUUID) })
}

// BenchmarkLongKeys has keys of 500 bytes, which differ only at the end.
func BenchmarkLongKeys(b *testing.B) {
	path := strings.Repeat("/folder7", 58)
	atSizes(b, func(g *blog) {
		timeDocuments(g, g.n, 100, func(random generator) string { return path + randomUUID(random) })
	})
}

// BenchmarkLargeValues has 100 values, of 10 kB and of 1 MB.
func BenchmarkLargeValues(b *testing.B) {
	atSizes(b, func(g *blog) { timeDocuments(g, 100, 10*g.n, randomUUID) })
}

// BenchmarkManyEntities has 10 entities, and 1,000.
func BenchmarkManyEntities(b *testing.B) {
	atSizes(b, func(g *blog) {
		url := storeURL(g.B)
		maps := make([]*kv.Map[int], g.n/100)
		openAll := func() *mapper.DB {
			db := must(mapper.Open(ctx, url))
			for i := range maps {
				maps[i] = must(kv.Open[int](ctx, db, kvKey(i)))
			}
			return db
		}
		g.each("Create", len(maps), func() {
			url = storeURL(g.B)
			check(g.B, openAll().Close())
		})
		g.each("Reopen", len(maps), func() { check(g.B, openAll().Close()) })
		db := openAll()
		defer func() { check(g.B, db.Close()) }()
		setAll := func(ctx context.Context) error {
			return each(maps, func(m *kv.Map[int]) error { return m.Set(ctx, "key", 1) })
		}
		check(g.B, db.Update(ctx, setAll))
		g.each("Set", len(maps), func() { check(g.B, setAll(ctx)) })
		g.each("SetInOneUpdate", len(maps), func() { check(g.B, db.Update(ctx, setAll)) })
		g.each("Get", len(maps), func() {
			for _, m := range maps {
				must(m.Get(ctx, "key"))
			}
		})
	})
}

type job struct {
	_       struct{} `kv:"entity=jobs,index=State+Due"`
	ID      int64    `kv:"key,auto"`
	State   string
	Due     int64
	Payload string
}

// BenchmarkJobQueue adds jobs at the end of a queue, and claims and deletes those at its head, where
// deleted entries pile up. The queue keeps its length. Run it for seconds, to see whether it slows down.
func BenchmarkJobQueue(b *testing.B) {
	atSizes(b, func(g *blog) {
		jobs := must(mapper.Register[job, int64](ctx, g.db))
		var due int64
		newJob := func(int64) *job {
			due++
			return &job{State: "waiting", Due: due, Payload: strings.Repeat("x", 200)}
		}
		check(g.B, jobs.Insert(ctx, generate(g.n, newJob)...))
		waiting := jobs.Where(mapper.Eq("State", "waiting")).OrderBy("Due")
		work := func(int) error {
			var claimed *job
			err := g.db.Update(ctx, func(ctx context.Context) (err error) {
				claimed, err = waiting.First(ctx)
				if err != nil {
					return err
				}
				claimed.State = "running"
				return jobs.Put(ctx, claimed)
			})
			if err != nil {
				return err
			}
			return jobs.Delete(ctx, claimed.ID)
		}
		g.each("OneWorker", 1, func() {
			check(g.B, jobs.Insert(ctx, newJob(0)))
			check(g.B, work(0))
		})
		g.each("64Workers", writers, func() {
			check(g.B, jobs.Insert(ctx, generate(writers, newJob)...))
			check(g.B, together(work))
		})
		g.each("InBatches", bulkKeys, func() {
			check(g.B, jobs.Insert(ctx, generate(bulkKeys, newJob)...))
			var keys []int64
			for _, j := range must(waiting.Limit(bulkKeys).List(ctx)) {
				keys = append(keys, j.ID)
			}
			check(g.B, jobs.Delete(ctx, keys...))
		})
		g.each("Peek", 1, func() { must(waiting.First(ctx)) })
	})
}
