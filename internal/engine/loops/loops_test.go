package loops_test

import (
	"context"
	"reflect"
	"testing"

	_ "github.com/kvmap/kvmap/codec/msgpack"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/loops"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/mock"
)

type item struct {
	_    struct{} `kv:"entity=items"`
	ID   int64    `kv:"key"`
	Rank int64    `kv:"index"`
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is the items 1 to 1000, with their keys as ranks, and a scan by rank that has
// read its first chunk. That has item 1, and not item 900.
type fixture struct {
	*testing.T
	db       *core.DB
	items    *engine.Collection
	progress query.Progress
}

func newFixture(t *testing.T) fixture {
	ctx := t.Context()
	db := engine.New(mock.NewStore())
	f := fixture{T: t, db: db.Core()}
	f.items = must(db.Register(ctx, reflect.TypeFor[item](), reflect.TypeFor[int64](), nil))
	var all []*item
	for id := range int64(1000) {
		all = append(all, &item{ID: id + 1, Rank: id + 1})
	}
	f.put(ctx, all...)

	s := must(f.items.Handle.Schema())
	plan := must(s.Queries.Plan(query.Spec{Order: []string{"Rank"}}))
	cursor := query.Cursor[mem.Pointer]{Plan: plan, Rows: &entity.Opener{Schema: s}, Chunk: 10}
	if n := len(must(cursor.Next(ctx, f.db.Store))); n < 2 || n >= 900 {
		t.Fatalf("the first chunk has %d records", n)
	}
	f.progress = cursor.Progress()
	return f
}

func (f fixture) put(ctx context.Context, items ...*item) {
	if err := f.items.Put(ctx, mem.Untyped(items), nil, false); err != nil {
		f.Fatal(err)
	}
}

func (f fixture) start(space string) *loops.Loop {
	l := f.db.Loops.Start(space)
	l.Advance(nil, f.progress)
	return l
}

func (f fixture) wantRepeated(l *loops.Loop, id uint64, want bool) {
	f.Helper()
	if got := l.Advance([][]byte{tuple.AppendUint(nil, id)}, f.progress)[0]; got != want {
		f.Errorf("item %d is repeated: got %v, want %v", id, got, want)
	}
}

func TestOnlyARecordThatMovesFromThePartReadToTheRestIsRepeated(t *testing.T) {
	f := newFixture(t)
	l := f.start("items")
	f.put(t.Context(), &item{ID: 1, Rank: 950}, &item{ID: 2, Rank: 0}, &item{ID: 900, Rank: 950}, &item{ID: 2000, Rank: 950})
	for id, want := range map[uint64]bool{1: true, 2: false, 900: false, 2000: false} {
		f.wantRepeated(l, id, want)
	}
}

func TestALoopThatHasReadNothingHasMetNothing(t *testing.T) {
	f := newFixture(t)
	l := f.db.Loops.Start("items")
	f.put(t.Context(), &item{ID: 1, Rank: 950})
	f.wantRepeated(l, 1, false)
}

func TestAValueThatWasNeverCommittedDoesNotCountAsMet(t *testing.T) {
	f := newFixture(t)
	l := f.start("items")
	f.put(t.Context(), &item{ID: 900, Rank: 0}, &item{ID: 900, Rank: 950})
	f.wantRepeated(l, 900, false)
}

func TestAWriteReachesOnlyTheRunningLoopsOverItsSpace(t *testing.T) {
	f := newFixture(t)
	stopped := f.start("items")
	running := f.start("items")
	elsewhere := f.start("others")
	f.db.Loops.Stop(stopped)
	f.put(t.Context(), &item{ID: 1, Rank: 950})
	f.wantRepeated(running, 1, true)
	f.wantRepeated(stopped, 1, false)
	f.wantRepeated(elsewhere, 1, false)
}
