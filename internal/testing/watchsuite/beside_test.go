package watchsuite_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores/cache"
)

func TestWatchAndPositionGoThroughTheCache(t *testing.T) {
	type invoice struct {
		_     struct{}  `kv:"entity=invoices,changes"`
		ID    uuid.UUID `kv:"key"`
		Total decimal.Decimal
	}
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		db := newDB(t, must(cache.New(place.Open(t), 1<<24, time.Minute))(t))
		c := must(mapper.Register[invoice, uuid.UUID](ctx, db))(t)
		id := uuid.New()
		ok(t, c.Put(ctx, &invoice{ID: id, Total: decimal.RequireFromString("1.5")}))
		before := must(c.Position(ctx))(t)
		ok(t, c.Put(ctx, &invoice{ID: id, Total: decimal.RequireFromString("2.25")}))
		for change, err := range c.Watch(ctx, before) {
			ok(t, err)
			equal(t, change.Key, id)
			equal(t, fmt.Sprint(change.Old.Total, change.New.Total), "1.5 2.25")
			equal(t, change.Cursor, must(c.Position(ctx))(t))
			break
		}
	})
}

func TestTheTagTakesEffectBesideWritersWithoutIt(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		older := register[plainNote](t, newDB(t, store))
		const writers, writes = 4, 30
		var running, halfway sync.WaitGroup
		halfway.Add(writers)
		for id := range int64(writers) {
			running.Go(func() {
				for i := range writes {
					if i == writes/3 {
						halfway.Done()
					}
					if err := older.Put(t.Context(), &plainNote{ID: id + 1, Text: fmt.Sprint(i)}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		halfway.Wait()
		db := newDB(t, store)
		c := register[note](t, db)
		var cursor string
		var listed []*note
		ok(t, db.View(t.Context(), func(ctx context.Context) (err error) {
			if listed, err = c.Where().List(ctx); err != nil {
				return err
			}
			cursor, err = c.Position(ctx)
			return err
		}))
		running.Wait()

		texts := map[int64]string{}
		for _, n := range listed {
			texts[n.ID] = n.Text
		}
		w := watch(t, c, cursor)
		for end := position(t, c); cursor != end; {
			change := w.next()
			equal(t, change.Old.Text, texts[change.Key])
			texts[change.Key] = change.New.Text
			cursor = change.Cursor
		}
		for id := range int64(writers) {
			equal(t, texts[id+1], fmt.Sprint(writes-1))
		}
	})
}
