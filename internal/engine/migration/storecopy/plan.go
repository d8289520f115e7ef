package storecopy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// plan returns the transfers of the chosen entities, and those of planHistory. It changes nothing.
func (c Copy) plan(ctx context.Context, names []string) (entities, history []*transfer, _ error) {
	if err := c.requireNoUnfinishedStep(ctx); err != nil {
		return nil, nil, err
	}
	all, err := catalog.All(ctx, c.From.Store)
	if err != nil {
		return nil, nil, err
	}
	sources, err := chooseSources(all, names)
	if err != nil {
		return nil, nil, err
	}
	var copied []string
	historyChosen := false
	for _, source := range sources {
		if source.Name == entity.History {
			historyChosen = true
			continue
		}
		entities = append(entities, &transfer{source: source})
		copied = append(copied, source.Name)
	}
	if historyChosen || dependsOnHistory(entities) {
		history, err = c.planHistory(ctx, all, copied)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, t := range slices.Concat(entities, history) {
		t.before, err = loadEntry(ctx, c.To.Store, t.name())
		if err != nil {
			return nil, nil, err
		}
		err := errors.Join(t.source.Readable(), c.checkSupported(ctx, t.source, sources), c.checkReplaceable(ctx, t))
		if err != nil {
			return nil, nil, err
		}
	}
	return entities, history, nil
}

// chooseSources returns the named entries, or else all that have a type or are retired,
// in the order of their names.
func chooseSources(all []*catalog.Entity, names []string) ([]*catalog.Entity, error) {
	byName := func(a, b *catalog.Entity) int { return strings.Compare(a.Name, b.Name) }
	var known []string
	var sources []*catalog.Entity
	for _, e := range slices.SortedFunc(slices.Values(all), byName) {
		if e.Type != nil {
			known = append(known, e.Name)
		}
		chosen := len(names) == 0 || slices.Contains(names, e.Name)
		if chosen && (e.Type != nil || e.Gone != "") {
			sources = append(sources, e)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, errs.New(errs.ErrInvalid, "the source has no entity %q%s", name, shape.Suggest(name, known))
		}
	}
	return sources, nil
}

// checkSupported refuses an entity whose indexes, log or references the destination cannot
// keep, once it has all of the sources.
func (c Copy) checkSupported(ctx context.Context, e *catalog.Entity, sources []*catalog.Entity) error {
	if len(e.Indexes) > 0 && c.To.Sharded() {
		return errs.InRecord(e.Name, nil, errs.New(errs.ErrUnsupported, "it has indexes, which an unordered store cannot keep"))
	}
	if err := e.CheckLogSupported(c.To.Capabilities); err != nil {
		return err
	}
	targets, err := catalog.Load(ctx, c.To.Store, e.EnforcedTargets()...)
	if err != nil {
		return err
	}
	for _, target := range targets {
		copied := slices.ContainsFunc(sources, func(source *catalog.Entity) bool { return source.Name == target.Name })
		if target.Type == nil && !copied {
			err := errs.New(errs.ErrInvalid, "it has an enforced reference to %s, which the destination lacks: copy that too",
				target.Name)
			return errs.InRecord(e.Name, nil, err)
		}
	}
	return nil
}

// checkReplaceable returns why the destination's entity must stay as it is, or nil.
func (c Copy) checkReplaceable(ctx context.Context, t *transfer) error {
	switch {
	case c.restoring():
		return nil
	case t.before.State == catalog.Copying: // an earlier copy left it unfinished
		return nil
	case t.before.State != open || t.name() == entity.History:
		return t.before.Writable()
	case t.entryOnly:
		return spaces.RequireEmpty(ctx, c.To.Store, t.name(), "a program has begun to write it in the destination: stop that program")
	case c.Overwrite:
		return nil
	case t.before.Encrypted && !t.source.Encrypted:
		return errs.InRecord(t.name(), nil, errs.New(errs.ErrExists, "the destination has it encrypted, and the source in clear: ask to overwrite it"))
	}
	return spaces.RequireEmpty(ctx, c.To.Store, t.name(), "the destination has records of it: ask to overwrite them")
}
