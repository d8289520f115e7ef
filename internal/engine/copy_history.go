package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
)

// carriesHistory reports whether a copy has any entity that steps bear on.
func carriesHistory(transfers []*transfer) bool {
	return slices.ContainsFunc(transfers, func(t *transfer) bool { return t.source.Name != LockEntity })
}

// planHistory returns the transfers that give the destination the source's applied
// steps, or none if it has them. The history's own is the last. The others reset the
// entries which the destination's steps made, and bring the retired entity names.
func (c Copy) planHistory(ctx context.Context, all []*catalog.Entity, copied []string) ([]*transfer, error) {
	if _, err := c.From.HasHistory(ctx); err != nil {
		return nil, err
	}
	incoming, err := c.From.history(ctx)
	if err != nil {
		return nil, err
	}
	takes, err := c.To.takesHistory(ctx, incoming, copied)
	if err != nil || !takes {
		return nil, err
	}
	entries, err := c.outdatedEntries(ctx)
	if err != nil {
		return nil, err
	}
	history := &catalog.Entity{Name: HistoryEntity}
	for _, e := range all {
		switch {
		case e.Name == HistoryEntity:
			history = e
		case e.Gone != "":
			entries[e.Name] = e
		}
	}
	var transfers []*transfer
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if name != HistoryEntity && name != LockEntity && !slices.Contains(copied, name) {
			transfers = append(transfers, &transfer{source: entries[name], entryOnly: true})
		}
	}
	return append(transfers, &transfer{source: history, entryOnly: history.Type == nil}), nil
}

// outdatedEntries returns a blank entry for each entity of the destination, but for
// those in which an unfinished copy has left records. They stay closed.
func (c Copy) outdatedEntries(ctx context.Context) (map[string]*catalog.Entity, error) {
	all, err := catalog.All(ctx, c.To.store)
	if err != nil {
		return nil, err
	}
	entries := map[string]*catalog.Entity{}
	for _, e := range all {
		if e.State == catalog.Copying {
			unfinished, err := c.To.hasRecords(ctx, e.Name)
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
	if err := c.mustBeBetweenSteps(ctx); err != nil {
		return err
	}
	source, err := c.From.history(ctx)
	if err != nil {
		return err
	}
	destination, err := c.To.history(ctx)
	if err != nil {
		return err
	}
	if !maps.Equal(source, destination) {
		return errs.New(errs.ErrConflict, "a migration has run during the copy: stop the programs of both stores, and copy again")
	}
	return nil
}

func (c Copy) mustBeBetweenSteps(ctx context.Context) error {
	if err := c.From.mustBeBetweenSteps(ctx, "source"); err != nil {
		return err
	}
	return c.To.mustBeBetweenSteps(ctx, "destination")
}
