package core

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/stores"
)

// changedRecord is a record that the transaction has written or deleted.
type changedRecord struct {
	origin
	key []byte
	// when is how many changes the transaction had made by then.
	when int
	// hookDepth is how many hooks had led to the change.
	hookDepth int
}

// origin is the entity of a change, and the scope that it was made through.
type origin struct {
	schema *entity.Schema
	scope  *subset.Scope
}

func (tx *Tx) changed(m *Mutation) changedRecord {
	return changedRecord{origin: origin{m.Schema, m.Entity.scope}, key: m.Key, when: tx.Changes(), hookDepth: tx.hookDepth}
}

// EnforceRefs holds the transaction's state to every ondelete tag in the catalog.
// [DB.Run] calls it before the commit.
func (tx *Tx) EnforceRefs(ctx context.Context) error {
	if err := tx.refuseWritesForDeletedTargets(ctx); err != nil {
		return err
	}
	if err := tx.applyOnDelete(ctx); err != nil {
		return err
	}
	if tx.writesOverlapped.Load() { // in the hook of a cascade
		return errConcurrentWrites
	}
	return tx.requireTargets(ctx)
}

// target is a key that an enforced reference of a written record holds.
type target struct {
	holder changedRecord
	ref    *entity.Reference
	key    []byte
}

// targets returns those of the written records, as the records are now.
func (tx *Tx) targets(ctx context.Context) ([]target, error) {
	var targets []target
	for _, holder := range tx.written {
		s := holder.schema
		current, err := tx.Record(ctx, s, holder.key)
		if err != nil {
			return nil, s.Fail(holder.key, err)
		}
		for i := range s.References {
			ref := &s.References[i]
			if !current.Exists() || !ref.Enforced() {
				continue
			}
			err := ref.Targets(current.Document, func(key []byte) error {
				targets = append(targets, target{holder: holder, ref: ref, key: tx.CopyBytes(key)})
				return nil
			})
			if err != nil {
				return nil, s.Fail(holder.key, err)
			}
		}
	}
	return targets, nil
}

// stillDeleted returns some deleted records, without those that were put again.
func (tx *Tx) stillDeleted(ctx context.Context, records []changedRecord) ([]changedRecord, error) {
	var deleted []changedRecord
	for _, d := range records {
		_, putAgain, err := tx.GetOne(ctx, d.schema.Space, d.key)
		if err != nil {
			return nil, err
		}
		if !putAgain {
			deleted = append(deleted, d)
		}
	}
	return deleted, nil
}

// refuseWritesForDeletedTargets refuses a record that was written after its target was
// deleted. The cascade would otherwise drop that write without an error.
func (tx *Tx) refuseWritesForDeletedTargets(ctx context.Context) error {
	if len(tx.deleted) == 0 || len(tx.written) == 0 {
		return nil
	}
	deleted, err := tx.stillDeleted(ctx, tx.deleted)
	if err != nil {
		return err
	}
	type address struct{ entity, key string }
	deletedAt := map[address]int{}
	for _, d := range deleted {
		deletedAt[address{d.schema.Name, string(d.key)}] = d.when
	}
	targets, err := tx.targets(ctx)
	if err != nil {
		return err
	}
	for _, t := range targets {
		when, gone := deletedAt[address{t.ref.Entity, string(t.key)}]
		if gone && when < t.holder.when && t.ref.OnDelete == tag.Cascade {
			return tx.errNoTarget(t)
		}
	}
	return nil
}

// requireTargets makes sure that the written records' references have targets. A first
// run only has the commit check that each is present, so that it does not conflict with
// changes to one. A rerun looks for the one that is missing.
func (tx *Tx) requireTargets(ctx context.Context) error {
	targets, err := tx.targets(ctx)
	if err != nil || len(targets) == 0 {
		return err
	}
	if err := tx.refuseHiddenTargets(ctx, targets); err != nil {
		return err
	}
	missing := make([]bool, len(targets))
	if tx.Reruns > 0 {
		missing, err = tx.Missing(ctx, targetKeys(targets))
		if err != nil {
			return err
		}
	}
	for i, t := range targets {
		if !tx.Presume(t.ref.Entity, t.key, !missing[i]) {
			return tx.errNoTarget(t)
		}
	}
	return nil
}

// refuseHiddenTargets takes a target that its holder's scope hides as missing.
func (tx *Tx) refuseHiddenTargets(ctx context.Context, all []target) error {
	var targets []target
	for _, t := range all {
		if t.holder.scope.Limits(t.ref.Entity) {
			targets = append(targets, t)
		}
	}
	if len(targets) == 0 {
		return nil
	}
	keys := targetKeys(targets)
	return tx.Get(ctx, keys, func(i int, e stores.Entry) error {
		hidden, err := targets[i].holder.scope.Hides(keys[i].Space, e)
		if err != nil || !hidden {
			return err
		}
		return tx.errNoTarget(targets[i])
	})
}

func targetKeys(targets []target) []stores.Key {
	keys := make([]stores.Key, len(targets))
	for i, t := range targets {
		keys[i] = stores.Key{Space: t.ref.Entity, Bytes: t.key}
	}
	return keys
}

func (tx *Tx) errNoTarget(t target) error {
	schemas := tx.db.Schemas
	hint := ""
	if known := schemas.Names(); !slices.Contains(known, t.ref.Entity) {
		hint = "; this program has registered no such entity" + shape.Suggest(t.ref.Entity, known)
	}
	err := errs.New(errs.ErrConstraint, "it refers to %s, which does not exist%s", schemas.Describe(t.ref.Entity, t.key), hint)
	s := t.holder.schema
	return s.Fail(t.holder.key, errs.InField(s.GoName(t.ref.Field), err))
}
