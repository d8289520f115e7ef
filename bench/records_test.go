package main

import (
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/relations"
)

// BenchmarkRecords times the calls on single records, whose time should not go by the size of the entity.
func BenchmarkRecords(b *testing.B) {
	atSizes(b, func(g *blog) {
		g.fill()
		random := newGenerator(7, 0)
		anyKey := func() int64 { return 1 + random.Int64N(int64(g.n/postsEach)) }
		keys := make([]int64, bulkKeys)
		for i := range keys {
			keys[i] = anyKey()
		}
		top := g.posts.Where(mapper.Eq("AuthorID", 1)).OrderBy("-Score")
		g.each("Get", 1, func() { must(g.authors.Get(ctx, anyKey())) })
		g.each("GetMany", bulkKeys, func() { must(g.authors.GetMany(ctx, keys)) })
		g.each("First", 1, func() { must(top.First(ctx)) })
		g.each("Explain", 1, func() { top.Explain() })

		posts := must(top.List(ctx))
		byAuthor := relations.One(posts, func(p *post) int64 { return p.AuthorID }, func(p *post, a *author) { p.Author.Set(a) })
		g.each("relations.Load", postsEach, func() { check(g.B, relations.Load(ctx, g.authors.GetMany, byAuthor)) })

		var p *post
		insert := func() {
			p = &post{AuthorID: anyKey(), Score: random.IntN(1e6)}
			check(g.B, g.posts.Insert(ctx, p))
		}
		g.between("Delete", 1, insert, func() { check(g.B, g.posts.Delete(ctx, p.ID)) })
		g.between("QueryDelete", 1, insert, func() { g.expect(must(g.posts.Where(mapper.Eq("ID", p.ID)).Delete(ctx)), 1) })
		g.each("Insert", 1, insert)
		p = must(top.First(ctx))
		g.each("Put", 1, func() {
			p.Score++
			check(g.B, g.posts.Put(ctx, p))
		})
	})
}

// BenchmarkConditions has the conditions that BenchmarkQueries lacks, each over all the users.
func BenchmarkConditions(b *testing.B) {
	atSizes(b, func(g *blog) {
		users := must(mapper.Register[User, int64](ctx, g.db))
		random := newGenerator(1, g.n)
		check(g.B, users.Insert(ctx, generate(g.n, func(id int64) *User { return random.user(id, g.n) })...))
		counting := func(name string, cond mapper.Cond) {
			g.each(name, g.n, func() { g.expect(must(users.Where(cond).Count(ctx)), g.n) })
		}
		counting("Prefix", mapper.Prefix("City", "City "))
		counting("Ne", mapper.Ne("City", "nowhere"))
		counting("NotContains", mapper.Not(mapper.Contains("Tags", "none")))
		counting("And", mapper.And(mapper.Gt("Created", epoch), mapper.Le("Age", youngest+ages)))
	})
}
