package crash

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/mapper"
)

func checkItems(ctx context.Context, db *mapper.DB, log *Log) (midway bool, err error) {
	entities, err := catalog.All(ctx, engine.Of(db).Store())
	if err != nil {
		return false, err
	}
	midway = slices.ContainsFunc(entities, func(e *catalog.Entity) bool { return e.State != "" })
	// An entity whose records are being exchanged is closed to Verify too.
	if err := verify(ctx, db); err != nil && (!midway || !errors.Is(err, mapper.ErrSchema)) {
		return false, err
	}
	if err := runSteps(ctx, db, script{log.Add, log.done}.steps()); err != nil {
		return false, err
	}
	return midway, migrated(ctx, db)
}

func migrated(ctx context.Context, db *mapper.DB) error {
	goods, err1 := mapper.Register[renamedGood, int64](ctx, db)
	parts, err2 := mapper.Register[part, int64](ctx, db)
	counts, err3 := openTallies(ctx, db)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	var wantGoods []*renamedGood
	var wantParts []*part
	for id := int64(1); id <= records; id++ {
		wantGoods = append(wantGoods, &renamedGood{ID: id, Code: fmt.Sprint("c", id), History: "ab"})
		wantParts = append(wantParts, &part{Name: fmt.Sprint("p", id), Good: id})
	}
	stored, err := parts.Where().List(ctx)
	for i := range min(len(stored), records) {
		wantParts[i].ID = stored[i].ID // auto keys may have gaps
	}
	return errors.Join(err, finds(ctx, goods.Where(), wantGoods), finds(ctx, parts.Where(), wantParts),
		finds(ctx, counts.Where(), []*tally{{ID: 1, N: 1}}))
}
