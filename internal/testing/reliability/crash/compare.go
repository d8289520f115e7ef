package crash

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// finds returns an error unless a query gives just these records, in order.
func finds[T any](ctx context.Context, q mapper.Query[T], want []*T) error {
	got, err := q.List(ctx)
	if err != nil {
		return err
	}
	if len(got) != len(want) {
		return fmt.Errorf("%d records of %v, want %d, by %s", len(got), reflect.TypeFor[T](), len(want), q.Explain())
	}
	for i := range got {
		if err := same(got[i], want[i]); err != nil {
			return err
		}
	}
	return nil
}

func same[T any](got, want *T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("got the %v %.200s, want %.200s", reflect.TypeFor[T](), fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
	return nil
}

// nothingLeftOver looks for entries of a migration's stage, or of an index that
// the catalog does not have.
func nothingLeftOver(ctx context.Context, store stores.Store) error {
	entities, err := catalog.All(ctx, store)
	if err != nil {
		return err
	}
	spaces, err := store.Spaces(ctx)
	for _, space := range spaces {
		owns := func(e *catalog.Entity) bool { return slices.Contains(e.IndexSpaces(), space) }
		if strings.Index(space, "$") <= 0 || slices.ContainsFunc(entities, owns) {
			continue
		}
		if n, err := store.Count(ctx, stores.Range{Space: space}); err != nil {
			return err
		} else if n > 0 {
			return fmt.Errorf("%d entries are left over in the space %s", n, space)
		}
	}
	return err
}
