package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// History is the names of the applied steps, by the keys of their records. A store
// has one for all of its records, so records can only join others that have the same.
type History map[string]string

// Add notes a record of HistoryEntity, which has the type t.
func (h History) Add(t *shape.Type, d Document) error {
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

func (h History) String() string {
	if len(h) == 0 {
		return "no steps"
	}
	last := h[slices.Max(slices.Collect(maps.Keys(h)))]
	return fmt.Sprintf("the steps up to number %d, %q", len(h), last)
}

// HasHistory reports whether the store keeps applied steps. It returns ErrSchema
// while a copy is replacing them.
func (db *DB) HasHistory(ctx context.Context) (bool, error) {
	loaded, err := catalog.Load(ctx, db.store, HistoryEntity)
	if err != nil {
		return false, err
	}
	return loaded[0].Type != nil, loaded[0].Readable()
}

// history reads the applied steps, even while they are closed to programs.
func (db *DB) history(ctx context.Context) (History, error) {
	loaded, err := catalog.Load(ctx, db.store, HistoryEntity)
	if err != nil {
		return nil, err
	}
	history := History{}
	if loaded[0].Type == nil {
		return history, nil
	}
	l, err := newLayout(loaded[0])
	if err != nil {
		return nil, errs.InRecord(HistoryEntity, nil, err)
	}
	o := opener{fit: looseFit(l, nil)}
	err = txn.Each(ctx, db.store, stores.Range{Space: HistoryEntity}, func(e stores.Entry) error {
		document, err := o.openDoc(e)
		if err != nil {
			return err
		}
		return o.fit.fail(e.Key, history.Add(l.Type, Document{e.Key, document}))
	})
	return history, err
}

// mustBeBetweenSteps refuses a store in which a step is half done, since no history
// describes its records. The role says which store that is.
func (db *DB) mustBeBetweenSteps(ctx context.Context, role string) error {
	step, err := db.UnfinishedStep(ctx)
	if err != nil || step == "" {
		return err
	}
	return errs.New(errs.ErrSchema, "the step %q of a migration is half done in the %s: finish it first", step, role)
}

// takesHistory is the rule for records that come from another store, with its history,
// and replace some entities whole. It returns false if the store has that history,
// true if the store must take it, and ErrSchema if records with another would remain.
func (db *DB) takesHistory(ctx context.Context, incoming History, replaced []string) (bool, error) {
	loaded, err := catalog.Load(ctx, db.store, HistoryEntity)
	if err != nil {
		return false, err
	}
	if loaded[0].State == catalog.Copying { // an earlier try has closed all that the old history described
		return true, nil
	}
	own, err := db.history(ctx)
	described := own.String()
	switch {
	case errors.Is(err, errs.ErrCorrupt):
		described = "steps whose record is damaged"
	case err != nil:
		return false, err
	case maps.Equal(own, incoming):
		return false, nil
	}
	remaining, err := db.entityWithRecords(ctx, append(slices.Clip(replaced), HistoryEntity))
	if err != nil {
		return false, err
	}
	if remaining != "" {
		return false, errs.New(errs.ErrSchema, "the incoming records have had %s, and the destination's, such as those of %s, have had %s: "+
			"apply the same migration steps to both stores first, or use a new store as the destination", incoming, remaining, described)
	}
	return true, nil
}

// entityWithRecords names one, or returns "". It leaves out the locks, which no step
// changes, and what an unfinished copy has left, which the next one replaces.
func (db *DB) entityWithRecords(ctx context.Context, aside []string) (string, error) {
	all, err := catalog.All(ctx, db.store)
	if err != nil {
		return "", err
	}
	for _, e := range all {
		if e.Name == LockEntity || e.State == catalog.Copying || slices.Contains(aside, e.Name) {
			continue
		}
		has, err := db.hasRecords(ctx, e.Name)
		if err != nil || has {
			return e.Name, err
		}
	}
	return "", nil
}

func (db *DB) hasRecords(ctx context.Context, entity string) (bool, error) {
	err := mustBeEmpty(ctx, db.store, entity, "")
	if errors.Is(err, errs.ErrExists) {
		return true, nil
	}
	return false, err
}
