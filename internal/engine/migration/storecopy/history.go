package storecopy

import (
	"context"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
)

// dependsOnHistory reports whether a copy has any entity that steps can change.
func dependsOnHistory(transfers []*transfer) bool {
	return slices.ContainsFunc(transfers, func(t *transfer) bool { return t.name() != entity.Locks })
}

// planHistory returns the transfers that give the destination the source's applied
// steps, or none if it has them. The history's own is the last. The others reset the
// entries which the destination's steps made, and bring the retired entity names.
func (c Copy) planHistory(ctx context.Context, all []*catalog.Entity, copied []string) ([]*transfer, error) {
	if _, err := migration.HasHistory(ctx, c.From); err != nil { // a copy may be replacing it
		return nil, err
	}
	incoming, err := migration.ReadHistory(ctx, c.From)
	if err != nil {
		return nil, err
	}
	adopts, err := migration.MustAdoptHistory(ctx, c.To, incoming, copied)
	if err != nil || !adopts {
		return nil, err
	}
	entries, err := c.blankEntries(ctx)
	if err != nil {
		return nil, err
	}
	history := &catalog.Entity{Name: entity.History}
	for _, e := range all {
		switch {
		case e.Name == entity.History:
			history = e
		case e.Gone != "":
			entries[e.Name] = e
		}
	}
	var transfers []*transfer
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if name != entity.History && name != entity.Locks && !slices.Contains(copied, name) {
			transfers = append(transfers, &transfer{source: entries[name], entryOnly: true})
		}
	}
	return append(transfers, &transfer{source: history, entryOnly: history.Type == nil}), nil
}

// blankEntries returns a blank entry for each entity of the destination, but for
// those in which an unfinished copy has left records. They stay closed.
func (c Copy) blankEntries(ctx context.Context) (map[string]*catalog.Entity, error) {
	all, err := catalog.All(ctx, c.To.Store)
	if err != nil {
		return nil, err
	}
	entries := map[string]*catalog.Entity{}
	for _, e := range all {
		if e.State == catalog.Copying {
			unfinished, err := spaces.HasRecords(ctx, c.To.Store, e.Name)
			if err != nil {
				return nil, err
			}
			if unfinished {
				continue
			}
		}
		entries[e.Name] = &catalog.Entity{Name: e.Name}
	}
	return entries, nil
}

// compareHistories finds a step that either store has had, or begun, during the copy.
func (c Copy) compareHistories(ctx context.Context) error {
	if err := c.requireNoUnfinishedStep(ctx); err != nil {
		return err
	}
	source, err := migration.ReadHistory(ctx, c.From)
	if err != nil {
		return err
	}
	destination, err := migration.ReadHistory(ctx, c.To)
	if err != nil {
		return err
	}
	if !maps.Equal(source, destination) {
		return errs.New(errs.ErrConflict, "a migration has run during the copy: stop the programs of both stores, and copy again")
	}
	return nil
}

func (c Copy) requireNoUnfinishedStep(ctx context.Context) error {
	if err := migration.RequireNoUnfinishedStep(ctx, c.From, "source"); err != nil {
		return err
	}
	return migration.RequireNoUnfinishedStep(ctx, c.To, "destination")
}
