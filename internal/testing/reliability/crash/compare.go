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

// checkQuery returns an error unless a query gives just these records, in order.
func checkQuery[T any](ctx context.Context, q mapper.Query[T], want []*T) error {
	got, err := q.List(ctx)
	if err != nil {
		return err
	}
	if len(got) != len(want) {
		return fmt.Errorf("%d records of %v, want %d, by %s", len(got), reflect.TypeFor[T](), len(want), q.Explain())
	}
	for i := range got {
		if err := checkEqual(got[i], want[i]); err != nil {
			return err
		}
	}
	return nil
}

func checkEqual[T any](got, want *T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("got the %v %.200s, want %.200s",
			reflect.TypeFor[T](), fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
	return nil
}

// checkNoLeftovers returns an error if there are entries in a migration's staging
// space, or in an index that the catalog does not have.
func checkNoLeftovers(ctx context.Context, store stores.Store) error {
	entities, err := catalog.All(ctx, store)
	if err != nil {
		return err
	}
	spaces, err := store.Spaces(ctx)
	if err != nil {
		return err
	}
	for _, space := range spaces {
		if strings.Index(space, "$") <= 0 { // an entity's records, or bookkeeping
			continue
		}
		owns := func(e *catalog.Entity) bool { return slices.Contains(e.IndexSpaces(), space) }
		if slices.ContainsFunc(entities, owns) {
			continue
		}
		n, err := store.Count(ctx, stores.Range{Space: space})
		if err != nil {
			return err
		}
		if n > 0 {
			return fmt.Errorf("%d entries are left over in the space %s", n, space)
		}
	}
	return nil
}

// verify turns any problem that DB.Verify finds into an error.
func verify(ctx context.Context, db *mapper.DB) error {
	problems, err := db.Verify(ctx)
	if len(problems) > 0 {
		return fmt.Errorf("%d problems from Verify, such as: %v", len(problems), problems[0])
	}
	return err
}
