package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/txn"
)

// Edit collects changes to several entries, and writes them in one transaction. It
// keeps each entry's Referrers in step with the references of the others.
type Edit struct {
	// Keys are what Declare needs for an encrypted entity.
	Keys *crypt.Keyring

	tx *txn.Tx
	// entities has the entries that were loaded, with their changes so far.
	entities map[string]*Entity
	changed  map[string]bool
}

// NewEdit returns an Edit with no changes.
func NewEdit(tx *txn.Tx) *Edit {
	return &Edit{tx: tx, entities: map[string]*Entity{}, changed: map[string]bool{}}
}

// get returns an entry as the Edit has it, and loads it on first use.
func (e *Edit) get(ctx context.Context, name string) (*Entity, error) {
	if e.entities[name] == nil {
		loaded, err := Load(ctx, e.tx, name)
		if err != nil {
			return nil, err
		}
		e.entities[name] = loaded[0]
	}
	return e.entities[name], nil
}

// Declare merges what a program declares into its entry.
func (e *Edit) Declare(ctx context.Context, declared *Entity) error {
	stored, err := e.get(ctx, declared.Name)
	if err != nil {
		return err
	}
	stored, err = e.withoutMisspeltRefs(ctx, stored, declared)
	if err != nil {
		return err
	}
	merged, err := Merge(stored, declared)
	if err != nil {
		return err
	}
	if err := merged.adoptKeys(stored, e.Keys); err != nil || !merged.Changed {
		return err
	}
	if err := stored.Writable(); err != nil {
		return err
	}
	e.entities[declared.Name] = merged.Entity
	e.changed[declared.Name] = true
	return e.addReferrer(ctx, declared)
}

// withoutMisspeltRefs lets a program correct the name of a reference's target. It drops
// a stored reference whose target was never registered, if another is now declared.
func (e *Edit) withoutMisspeltRefs(ctx context.Context, stored, declared *Entity) (*Entity, error) {
	for _, ref := range declared.Refs {
		i := slices.IndexFunc(stored.Refs, func(r Ref) bool { return r.Field == ref.Field && r.Entity != ref.Entity })
		if i < 0 {
			continue
		}
		target, err := e.get(ctx, stored.Refs[i].Entity)
		if err != nil {
			return nil, err
		}
		if target.Type == nil {
			stored = stored.Clone()
			stored.Refs = slices.Delete(stored.Refs, i, i+1)
		}
	}
	return stored, nil
}

// addReferrer lists source among the Referrers of each entity that it has an enforced
// reference to.
func (e *Edit) addReferrer(ctx context.Context, source *Entity) error {
	for _, ref := range source.Refs {
		target, err := e.get(ctx, ref.Entity)
		if err != nil {
			return err
		}
		if !ref.enforced() || slices.Contains(target.Referrers, source.Name) {
			continue
		}
		if err := target.Writable(); err != nil {
			return err
		}
		target.Referrers = append(target.Referrers, source.Name)
		e.changed[target.Name] = true
	}
	return nil
}

// Change returns an entry for the caller to change in place.
func (e *Edit) Change(ctx context.Context, name string) (*Entity, error) {
	e.changed[name] = true
	return e.get(ctx, name)
}

// Replace puts next in the place of the entry with its name, in a new epoch and the
// given state. It updates the Referrers of the targets of both the old and the new entry.
// In a state that replaces the records, it ends their change log, which the caller then drops.
func (e *Edit) Replace(ctx context.Context, next *Entity, state State) error {
	entry, err := e.Change(ctx, next.Name)
	if err != nil {
		return err
	}
	previous := *entry
	*entry = *next.Clone()
	entry.Referrers = previous.Referrers
	entry.Epoch = previous.Epoch + 1
	entry.State = state
	entry.Log = previous.Log
	if state == Replacing || state == Copying {
		previous.endLog(e.tx)
		entry.Log = ""
	}
	// No record may be of a later generation than its entry.
	entry.Generation = max(previous.Generation, next.Generation)
	entry.LastIndex = max(previous.LastIndex, next.LastIndex)
	// Save deletes the marker of entry.Generation, which may not be the stored one.
	e.tx.Delete(MarkerSpace, previous.Marker())

	targets := next.EnforcedTargets()
	for _, name := range slices.Concat(previous.EnforcedTargets(), targets) {
		target, err := e.Change(ctx, name)
		if err != nil {
			return err
		}
		target.Referrers = slices.DeleteFunc(target.Referrers, func(referrer string) bool { return referrer == next.Name })
		if slices.Contains(targets, name) {
			target.Referrers = append(target.Referrers, next.Name)
		}
	}
	return nil
}

// Save checks the references from and to each changed entry, and then writes them all.
func (e *Edit) Save(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(e.changed)) {
		if err := e.Check(ctx, name); err != nil {
			return err
		}
	}
	return e.Write()
}

// Check returns why a reference of an entry, or of one of its Referrers, is not valid.
func (e *Edit) Check(ctx context.Context, name string) error {
	entity, err := e.get(ctx, name)
	if err != nil {
		return err
	}
	if err := e.checkRefsOf(ctx, name); err != nil {
		return err
	}
	for _, referrer := range entity.Referrers {
		if err := e.checkRefsOf(ctx, referrer); err != nil {
			return err
		}
	}
	return nil
}

// Write is Save without the checks of references. It is for the middle of a migration,
// when some of the entries that they lead to have not been changed yet.
func (e *Edit) Write() error {
	for _, name := range slices.Sorted(maps.Keys(e.changed)) {
		if err := Save(e.tx, e.entities[name]); err != nil {
			return err
		}
	}
	return nil
}

func (e *Edit) checkRefsOf(ctx context.Context, name string) error {
	source, err := e.get(ctx, name)
	if err != nil {
		return err
	}
	for _, ref := range source.Refs {
		target, err := e.get(ctx, ref.Entity)
		if err != nil {
			return err
		}
		if err := checkRef(source, ref, target); err != nil {
			return err
		}
	}
	return nil
}
