//go:build !race

package engine_test

// The race detector makes sync.Pool drop items at random, so these are left out with it.

import (
	"testing"

	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/testing/enginetest"
	"github.com/kvmap/kvmap/stores/memory"
)

func TestAWriteOfOneRecordAllocatesLittle(t *testing.T) {
	ctx := t.Context()
	items := enginetest.Register[plainItem](t, engine.New(memory.New()))
	one := []mem.Pointer{mem.Of(&plainItem{ID: 1})}
	key := keys(1)
	pin := func(name string, most float64, call func() error) {
		if got := testing.AllocsPerRun(200, func() { enginetest.Want(t, call(), nil) }); got > most {
			t.Errorf("%s allocates %v times, and may %v", name, got, most)
		}
	}
	pin("a put", 20, func() error { return items.Put(ctx, one, nil, false) })
	pin("a modify", 27, func() error {
		_, err := items.Modify(ctx, key.First, engine.Modification{Change: func(mem.Pointer) error { return nil }})
		return err
	})
	pin("a delete", 20, func() error { return items.Delete(ctx, key) })
}
