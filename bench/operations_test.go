package main

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// These benchmarks time the operations that have no peer to compare with. Each
// runs at a small and a large size and reports the time for each record, which
// should be about the same at both.

var scheme = flag.String("store", "bolt", "the embedded store for the benchmarks: bolt, pebble or mem")

type author struct {
	_      struct{}        `kv:"entity=authors"`
	ID     int64           `kv:"key,auto"`
	Name   string          `kv:"unique"`
	Posts  lazy.Many[post] `kv:"backref=AuthorID"`
	Latest []*post         `kv:"backref=AuthorID,order=-Score,limit=3"`
	Visits int
}

type post struct {
	_        struct{}         `kv:"entity=posts,index=AuthorID+Score"`
	ID       int64            `kv:"key,auto"`
	AuthorID int64            `kv:"ref=authors,ondelete=cascade"`
	Author   lazy.One[author] `kv:"join=AuthorID"`
	Topic    int              `kv:"index"`
	Score    int              `kv:"index"`
	Text     string
}

const postsEach, topics = 10, 20

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

func storeURL(b *testing.B) string {
	if *scheme == "mem" {
		return "mem:"
	}
	return *scheme + ":" + storePath(b.TempDir())
}

func openDB(b *testing.B, opts ...mapper.Option) *mapper.DB {
	db := must(mapper.Open(ctx, storeURL(b), opts...))
	b.Cleanup(func() { check(b, db.Close()) })
	return db
}

// blog is n posts, and their authors.
type blog struct {
	*testing.B
	n       int
	db      *mapper.DB
	authors *mapper.Collection[author, int64]
	posts   *mapper.Collection[post, int64]
}

func (g *blog) graphs() iter.Seq2[*author, error] {
	return func(yield func(*author, error) bool) {
		random := newGenerator(5, 0)
		for i := range g.n / postsEach {
			a := &author{Name: random.name(int64(i))}
			a.Posts.Set(generate(postsEach, func(int64) *post {
				return &post{Topic: random.IntN(topics), Score: random.IntN(1e6), Text: random.text(100)}
			}))
			if !yield(a, nil) {
				return
			}
		}
	}
}

func (g *blog) fill() { must(g.authors.Saving("Posts").Import(ctx, g.graphs())) }

func (g *blog) empty() { must(g.authors.Where(mapper.Gt("ID", 0)).Delete(ctx)) }

// each times work that handles some records in each round.
func (g *blog) each(name string, records int, work func()) { g.between(name, records, nil, work) }

// between is each with something to do before each round, which is not timed.
func (g *blog) between(name string, records int, before, work func()) {
	g.Run(name, func(b *testing.B) {
		for b.Loop() {
			if before != nil {
				b.StopTimer()
				before()
				b.StartTimer()
			}
			work()
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
	})
}

func atSizes(b *testing.B, run func(g *blog), opts ...mapper.Option) {
	for _, n := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			db := openDB(b, opts...)
			run(&blog{b, n, db, must(mapper.Register[author, int64](ctx, db)), must(mapper.Register[post, int64](ctx, db))})
		})
	}
}

func (g *blog) expect(got, want int) {
	if got != want {
		panic(fmt.Sprintf("%d results, want %d", got, want))
	}
}

func drain[T any](all iter.Seq2[*T, error]) (n int) {
	for _, err := range all {
		n += must(1, err)
	}
	return n
}

func pageThrough(q mapper.Query[post]) (n int) {
	for cursor := ""; ; {
		page, next, err := q.Page(ctx, cursor, 50)
		n += must(len(page), err)
		cursor = next
		if next == "" {
			return n
		}
	}
}

func BenchmarkQueries(b *testing.B) {
	atSizes(b, func(g *blog) {
		g.fill()
		all := g.posts.Where()
		ranged := g.posts.Where(mapper.Ge("Score", 0))
		either := g.posts.Where(mapper.Or(mapper.Lt("Topic", topics/2), mapper.Ge("Score", 0)))
		listed := g.posts.Where(mapper.In("Topic", rand.Perm(topics)))
		g.each("List", g.n, func() { g.expect(len(must(all.List(ctx))), g.n) })
		g.each("All", g.n, func() { g.expect(drain(all.All(ctx)), g.n) })
		g.each("AllByIndex", g.n, func() { g.expect(drain(ranged.All(ctx)), g.n) })
		g.each("Filter", g.n, func() { g.expect(must(all.Filter(func(*post) bool { return true }).Count(ctx)), g.n) })
		g.each("Count", g.n, func() { g.expect(must(ranged.Count(ctx)), g.n) })
		g.each("Sort", g.n, func() { g.expect(len(must(all.OrderBy("Text").List(ctx))), g.n) })
		g.each("SortTop10", g.n, func() { g.expect(len(must(all.OrderBy("Text").Limit(10).List(ctx))), 10) })
		g.each("Offset", g.n, func() { g.expect(len(must(all.OrderBy("Score").Offset(g.n-10).List(ctx))), 10) })
		g.each("OrList", g.n, func() { g.expect(len(must(either.List(ctx))), g.n) })
		g.each("OrAll", g.n, func() { g.expect(drain(either.All(ctx)), g.n) })
		g.each("PageByKey", g.n, func() { g.expect(pageThrough(all), g.n) })
		g.each("PageByIndex", g.n, func() { g.expect(pageThrough(all.OrderBy("-Score")), g.n) })
		g.each("PageOfIn", g.n, func() { g.expect(pageThrough(listed), g.n) })
		g.each("PageOfRange", g.n, func() { g.expect(pageThrough(ranged), g.n) })
		g.each("Verify", g.n, func() { g.expect(len(must(g.db.Verify(ctx))), 0) })
		g.each("View", g.n, func() {
			check(g.B, g.db.View(ctx, func(ctx context.Context) error {
				g.expect(len(must(ranged.List(ctx))), g.n)
				return nil
			}))
		})
	})
}

func BenchmarkRelations(b *testing.B) {
	atSizes(b, func(g *blog) {
		g.between("Saving", g.n, g.empty, g.fill)
		g.between("Cascade", g.n, func() { g.empty(); g.fill() }, g.empty)
		g.fill()
		g.each("With", g.n, func() { must(g.posts.With("Author").Where().List(ctx)) })
		g.each("Lazy", g.n, func() {
			for _, p := range must(g.posts.Where().List(ctx)) {
				must(p.Author.Get(ctx))
			}
		})
		g.each("Backref", g.n, func() { must(g.authors.With("Posts").Where().List(ctx)) })
		g.each("BackrefTop3", 3*g.n/postsEach, func() { must(g.authors.With("Latest").Where().List(ctx)) })
	})
}

func visit(a *author) error {
	a.Visits++
	return nil
}

func BenchmarkTransactions(b *testing.B) {
	atSizes(b, func(g *blog) {
		g.fill()
		modify := func(key int) error {
			_, err := g.authors.Modify(ctx, int64(key), visit)
			return err
		}
		g.each("Modify", 1, func() { check(g.B, modify(1)) })
		g.each("Modify64Apart", writers, func() { check(g.B, together(func(i int) error { return modify(1 + i) })) })
		g.each("Modify64OneKey", writers, func() { check(g.B, together(func(int) error { return modify(1) })) })
		transfer := func(from, to int) error {
			return g.db.Update(ctx, func(ctx context.Context) error {
				both := must(g.authors.GetMany(ctx, []int64{int64(from), int64(to)}))
				both[0].Visits, both[1].Visits = both[0].Visits-1, both[1].Visits+1
				return g.authors.Put(ctx, both...)
			})
		}
		g.each("Update", 1, func() { check(g.B, transfer(1, 2)) })
		g.each("Update64OnEightKeys", writers, func() { check(g.B, together(func(i int) error { return transfer(1+i%8, 1+(i+1)%8) })) })
		g.each("OneLargeUpdate", g.n, func() {
			check(g.B, g.db.Update(ctx, func(ctx context.Context) error {
				for p, err := range g.posts.Where().All(ctx) {
					must(p, err).Score++
					check(g.B, g.posts.Put(ctx, p))
				}
				return nil
			}))
		})
	})
}

func BenchmarkSchema(b *testing.B) {
	atSizes(b, func(g *blog) {
		g.fill()
		g.each("Register", 1, func() { must(mapper.Register[author, int64](ctx, g.db)) })
		g.each("Reindex", g.n, func() { check(g.B, g.posts.Reindex(ctx, "Score")) })
		var db *mapper.DB
		g.between("BuildIndex", g.n, func() {
			db = openDB(g.B)
			(&blog{n: g.n, authors: must(mapper.Register[author, int64](ctx, db))}).fill()
		}, func() { must(mapper.Register[post, int64](ctx, db, mapper.Tag("Text", "index"))) })

		url := storeURL(g.B)
		db = must(mapper.Open(ctx, url))
		(&blog{n: g.n, authors: must(mapper.Register[author, int64](ctx, db))}).fill()
		check(g.B, db.Close())
		g.each("OpenAndClose", 1, func() { check(g.B, must(mapper.Open(ctx, url)).Close()) })
	})
}

func BenchmarkCodecs(b *testing.B) {
	for _, name := range []string{"msgpack", "json"} {
		db := must(mapper.Open(ctx, "mem:"))
		codec := mapper.Tag("_", "codec="+name)
		g := &blog{B: b}
		random := newGenerator(6, 1000)
		users := must(mapper.Register[User, int64](ctx, db, codec))
		large := must(mapper.Register[Large, string](ctx, db, codec))
		u := random.user(1, 10)
		l := random.large(1)
		g.each(name+"/PutUser", 1, func() { check(b, users.Put(ctx, u)) })
		g.each(name+"/GetUser", 1, func() { must(users.Get(ctx, u.ID)) })
		g.each(name+"/PutLarge", 1, func() { check(b, large.Put(ctx, l)) })
		g.each(name+"/GetLarge", 1, func() { must(large.Get(ctx, l.ID)) })
		check(b, db.Close())
	}
}

// BenchmarkGets shows how reads scale: run it with -cpu 1,2.
func BenchmarkGets(b *testing.B) {
	gets := func(g *blog, name string) {
		g.Run(name, func(b *testing.B) {
			var seeds atomic.Uint64
			b.RunParallel(func(pb *testing.PB) {
				for random := newGenerator(seeds.Add(1), 0); pb.Next(); {
					must(g.posts.Get(ctx, 1+random.Int64N(int64(g.n))))
				}
			})
		})
	}
	atSizes(b, func(g *blog) {
		g.fill()
		gets(g, "Alone")
		writing, stop := context.WithCancel(ctx)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			for err := error(nil); err == nil; {
				_, err = g.authors.Modify(writing, 1, visit)
			}
		}()
		gets(g, "BesideAWriter")
		stop()
		<-stopped
	})
	b.Run("Cached", func(b *testing.B) { atSizes(b, func(g *blog) { g.fill(); gets(g, "Alone") }, mapper.Cache(256<<20, 0)) })
	b.Run("Mock", func(b *testing.B) {
		db := must(mapper.New(ctx, mock.NewStore()))
		g := &blog{b, 1000, db, must(mapper.Register[author, int64](ctx, db)), must(mapper.Register[post, int64](ctx, db))}
		g.fill()
		gets(g, "Alone")
	})
}

// BenchmarkHeap shows that Import and All need no more memory for more records.
func BenchmarkHeap(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				users := must(mapper.Register[User, int64](ctx, openDB(b)))
				var importing, reading liveHeap
				random := newGenerator(8, n)
				must(users.Import(ctx, func(yield func(*User, error) bool) {
					for i := 1; i <= n && yield(random.user(int64(i), n), nil); i++ {
						importing.sample(i, n)
					}
				}))
				i := 0
				for _, err := range users.Where().All(ctx) {
					i += must(1, err)
					reading.sample(i, n)
				}
				b.ReportMetric(float64(importing)/1e6, "MB/Import")
				b.ReportMetric(float64(reading)/1e6, "MB/All")
			}
		})
	}
}

// liveHeap is the most that the heap has held, at twenty points of a job.
type liveHeap uint64

func (h *liveHeap) sample(i, n int) {
	if i%(n/20) == n/20-1 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		*h = max(*h, liveHeap(stats.HeapAlloc))
	}
}
