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
	entities, err := catalog.All(ctx, (*engine.DB)(db).Core().Store)
	if err != nil {
		return false, err
	}
	midway = slices.ContainsFunc(entities, func(e *catalog.Entity) bool { return e.State != "" })
	// Verify refuses an entity whose records a migration is replacing.
	if err := verify(ctx, db); err != nil && (!midway || !errors.Is(err, mapper.ErrSchema)) {
		return false, err
	}
	if err := runSteps(ctx, db, migrationScript{emit: log.Add, finished: log.done}.steps()); err != nil {
		return false, err
	}
	return midway, checkMigrated(ctx, db)
}

// checkMigrated returns an error unless each step has been applied exactly once.
func checkMigrated(ctx context.Context, db *mapper.DB) error {
	goods, err := mapper.Register[renamedGood, int64](ctx, db)
	if err != nil {
		return err
	}
	parts, err := mapper.Register[part, int64](ctx, db)
	if err != nil {
		return err
	}
	counts, err := openTallies(ctx, db)
	if err != nil {
		return err
	}
	var wantGoods []*renamedGood
	var wantParts []*part
	for id := int64(1); id <= recordCount; id++ {
		wantGoods = append(wantGoods, &renamedGood{ID: id, Code: fmt.Sprint("c", id), History: "ab"})
		wantParts = append(wantParts, &part{Name: fmt.Sprint("p", id), Good: id})
	}
	stored, err := parts.Where().List(ctx)
	if err != nil {
		return err
	}
	for i := range min(len(stored), recordCount) {
		wantParts[i].ID = stored[i].ID // auto keys may have gaps
	}
	return errors.Join(
		checkQuery(ctx, goods.Where(), wantGoods),
		checkQuery(ctx, parts.Where(), wantParts),
		checkQuery(ctx, counts.Where(), []*tally{{ID: 1, N: 1}}),
	)
}
