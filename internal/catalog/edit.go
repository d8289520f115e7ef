package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/txn"
)

// Edit is changes to several entries, made in one transaction.
type Edit struct {
	tx       *txn.Tx
	entities map[string]*Entity
	changed  map[string]bool
}

// NewEdit returns an Edit with no changes.
func NewEdit(tx *txn.Tx) *Edit { return &Edit{tx, map[string]*Entity{}, map[string]bool{}} }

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

// Declare merges what a program declares, and tells the targets of its enforced
// references about them.
func (e *Edit) Declare(ctx context.Context, declared *Entity) error {
	stored, err := e.get(ctx, declared.Name)
	if err != nil {
		return err
	}
	if stored, err = e.withoutMisspeltRefs(ctx, stored, declared); err != nil {
		return err
	}
	merged, err := Merge(stored, declared)
	if err != nil || !merged.Changed {
		return err
	}
	if err := stored.Writable(); err != nil {
		return err
	}
	e.entities[declared.Name] = merged.Entity
	e.changed[declared.Name] = true
	for _, ref := range declared.Refs {
		target, err := e.get(ctx, ref.Entity)
		if err != nil {
			return err
		}
		if ref.OnDelete != "" && !slices.Contains(target.Referrers, declared.Name) {
			if err := target.Writable(); err != nil {
				return err
			}
			target.Referrers = append(target.Referrers, declared.Name)
			e.changed[target.Name] = true
		}
	}
	return nil
}

// Change returns an entry for the caller to change in place.
func (e *Edit) Change(ctx context.Context, name string) (*Entity, error) {
	e.changed[name] = true
	return e.get(ctx, name)
}

// Replace puts next in the place of an entry, in a new epoch and the given
// state. It tells the targets of the enforced references, old and new.
func (e *Edit) Replace(ctx context.Context, next *Entity, state State) error {
	stored, err := e.Change(ctx, next.Name)
	if err != nil {
		return err
	}
	was := *stored
	*stored = *next.Clone()
	stored.Referrers = was.Referrers
	stored.Epoch = was.Epoch + 1
	stored.State = state
	// No record may be of a later generation than its entry.
	stored.Generation = max(was.Generation, next.Generation)
	stored.LastIndex = max(was.LastIndex, next.LastIndex)
	e.tx.Delete(MarkerSpace, was.Marker())
	for _, name := range append(was.Enforced(), next.Enforced()...) {
		target, err := e.Change(ctx, name)
		if err != nil {
			return err
		}
		target.Referrers = slices.DeleteFunc(target.Referrers, func(r string) bool { return r == next.Name })
		if slices.Contains(next.Enforced(), name) {
			target.Referrers = append(target.Referrers, next.Name)
		}
	}
	return nil
}

// Save checks the references from and to each changed entry, and writes it.
func (e *Edit) Save(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(e.changed)) {
		if err := e.Check(ctx, name); err != nil {
			return err
		}
	}
	return e.Write()
}

// Check returns why a reference from an entry, or an enforced one to it, cannot hold.
func (e *Edit) Check(ctx context.Context, name string) error {
	entity, err := e.get(ctx, name)
	if err == nil {
		err = e.checkRefs(ctx, name)
	}
	for i := 0; err == nil && i < len(entity.Referrers); i++ {
		err = e.checkRefs(ctx, entity.Referrers[i])
	}
	return err
}

// Write is Save without the checks, for entries that are not all in place yet.
func (e *Edit) Write() error {
	for _, name := range slices.Sorted(maps.Keys(e.changed)) {
		if err := Save(e.tx, e.entities[name]); err != nil {
			return err
		}
	}
	return nil
}

func (e *Edit) checkRefs(ctx context.Context, name string) error {
	source, err := e.get(ctx, name)
	for i := 0; err == nil && i < len(source.Refs); i++ {
		var target *Entity
		target, err = e.get(ctx, source.Refs[i].Entity)
		if err == nil {
			err = checkRef(source, source.Refs[i], target)
		}
	}
	return err
}
