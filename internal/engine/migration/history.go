package migration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// History is the names of the applied steps, by the keys of their records. A store has
// one for all of its records, so it can only take in records that have had the same steps.
type History map[string]string

// Add notes a record of [entity.History], which has the type t.
func (h History) Add(t *shape.Type, d untyped.Document) error {
	path, err := doc.Resolve(t, "Name", false)
	if err != nil {
		return err
	}
	value, err := path.Value(d.Value)
	if err != nil {
		return err
	}
	name, _, err := msgp.ReadStringBytes(value)
	if err != nil {
		return doc.Mismatch(value, shape.String)
	}
	h[string(d.Key)] = name
	return nil
}

// String describes the history for an error.
func (h History) String() string {
	if len(h) == 0 {
		return "no steps"
	}
	lastKey := slices.Max(slices.Collect(maps.Keys(h)))
	return fmt.Sprintf("the steps up to number %d, %q", len(h), h[lastKey])
}

func historyEntry(ctx context.Context, db *core.DB) (*catalog.Entity, error) {
	loaded, err := catalog.Load(ctx, db.Store, entity.History)
	if err != nil {
		return nil, err
	}
	return loaded[0], nil
}

// HasHistory reports whether a store keeps applied steps. It returns ErrSchema while a
// copy is replacing them.
func HasHistory(ctx context.Context, db *core.DB) (bool, error) {
	entry, err := historyEntry(ctx, db)
	if err != nil {
		return false, err
	}
	if err := entry.Readable(); err != nil {
		return false, err
	}
	return entry.Type != nil, nil
}

// ReadHistory reads the applied steps, even while they are closed to programs.
func ReadHistory(ctx context.Context, db *core.DB) (History, error) {
	entry, err := historyEntry(ctx, db)
	if err != nil {
		return nil, err
	}
	history := History{}
	if entry.Type == nil {
		return history, nil
	}
	s, err := uncheckedSchema(nil, entry, nil)
	if err != nil {
		return nil, err
	}
	opener := entity.Opener{Schema: s}
	err = txn.Each(ctx, db.Store, stores.Range{Space: entity.History}, func(e stores.Entry) error {
		document, err := opener.OpenDoc(e)
		if err != nil {
			return err
		}
		return s.Fail(e.Key, history.Add(s.Type, untyped.Document{Key: e.Key, Value: document}))
	})
	if err != nil {
		return nil, err
	}
	return history, nil
}

// MustAdoptHistory is the rule for records that come from another store, with its history,
// and replace some entities whole. It returns false if db has that history already, true
// if db must adopt it, and ErrSchema if records with another history would remain.
func MustAdoptHistory(ctx context.Context, db *core.DB, incoming History, replaced []string) (bool, error) {
	entry, err := historyEntry(ctx, db)
	if err != nil {
		return false, err
	}
	if entry.State == catalog.Copying { // an earlier try has closed all that the old history described
		return true, nil
	}
	own, err := ReadHistory(ctx, db)
	damaged := errors.Is(err, errs.ErrCorrupt)
	if err != nil && !damaged {
		return false, err
	}
	if !damaged && maps.Equal(own, incoming) {
		return false, nil
	}
	remaining, err := entityWithRecords(ctx, db, append(slices.Clip(replaced), entity.History))
	if err != nil {
		return false, err
	}
	if remaining == "" {
		return true, nil
	}
	ownSteps := own.String()
	if damaged {
		ownSteps = "steps whose record is damaged"
	}
	return false, errs.New(errs.ErrSchema,
		"the incoming records have had %s, and the destination's, such as those of %s, have had %s: "+
			"apply the same migration steps to both stores first, or use a new store as the destination",
		incoming, remaining, ownSteps)
}

// entityWithRecords names one that is not ignored, or returns "". It also ignores the locks,
// which no step changes, and what an unfinished copy has left, which the next one replaces.
func entityWithRecords(ctx context.Context, db *core.DB, ignored []string) (string, error) {
	all, err := catalog.All(ctx, db.Store)
	if err != nil {
		return "", err
	}
	for _, e := range all {
		if e.Name == entity.Locks || e.State == catalog.Copying || slices.Contains(ignored, e.Name) {
			continue
		}
		has, err := spaces.HasRecords(ctx, db.Store, e.Name)
		if err != nil {
			return "", err
		}
		if has {
			return e.Name, nil
		}
	}
	return "", nil
}
