package dump_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/tuple"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

func TestReplacingMendsADamagedRecord(t *testing.T) {
	for _, damage := range []string{"not a record", ""} {
		ctx := t.Context()
		store := mock.NewStore()
		labels := register[label, int](t, store)
		must[any](t)(nil, labels.Put(ctx, &label{ID: 1, Text: "old"}, &label{ID: 2, Text: "taken"}))
		garbled := stores.Write{Space: "labels", Key: tuple.AppendInt(nil, 1), Value: []byte(damage)}
		must[any](t)(nil, store.Commit(ctx, &stores.Batch{Writes: []stores.Write{garbled}}))
		replace := func(input string) error {
			_, err := dump.Import(ctx, core.New(store), strings.NewReader(input), dump.Options{Entity: "labels", Replace: true})
			return err
		}

		if err := replace(`{"ID":1,"Text":"new"} {"ID":3,"Text":"taken"}`); !errors.Is(err, errs.ErrExists) {
			t.Fatalf("got %v, want ErrExists", err)
		}
		if _, err := labels.Get(ctx, 1); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("after a refused import: got %v, want the damage to show still", err)
		}

		must[any](t)(nil, replace(`{"ID":1,"Text":"new"} {"ID":3,"Text":"old"}`))
		if got := must[*label](t)(labels.Get(ctx, 1)); got.Text != "new" {
			t.Errorf("got %+v", got)
		}
		if found := must[[]integrity.Finding](t)(integrity.Verify(ctx, core.New(store))); len(found) > 0 {
			t.Errorf("Verify found %v", found[0].Err)
		}
	}
}
