package refs

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/stores"
)

// target is a key that an enforced reference of a written record holds.
type target struct {
	holder Record
	ref    *entity.Reference
	key    []byte
}

// targets returns those of some written records, as the records are now.
func (e Enforcer) targets(ctx context.Context, written []Record) ([]target, error) {
	var targets []target
	for _, holder := range written {
		s := holder.Schema
		current, err := e.Host.Record(ctx, s, holder.Key)
		if err != nil {
			return nil, s.Fail(holder.Key, err)
		}
		for i := range s.References {
			ref := &s.References[i]
			if !current.Exists() || !ref.Enforced() {
				continue
			}
			err := ref.Targets(current.Document, func(key []byte) error {
				targets = append(targets, target{holder: holder, ref: ref, key: e.Tx.CopyBytes(key)})
				return nil
			})
			if err != nil {
				return nil, s.Fail(holder.Key, err)
			}
		}
	}
	return targets, nil
}

// stillDeleted returns the deleted records, without those that were put again.
func (e Enforcer) stillDeleted(ctx context.Context) ([]Record, error) {
	var deleted []Record
	for _, d := range e.Pending.Deleted {
		_, putAgain, err := e.Tx.GetOne(ctx, d.Schema.Space, d.Key)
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
func (e Enforcer) refuseWritesForDeletedTargets(ctx context.Context, written []Record) error {
	if len(written) == 0 {
		return nil
	}
	deleted, err := e.stillDeleted(ctx)
	if err != nil {
		return err
	}
	type address struct{ entity, key string }
	deletedAt := map[address]int{}
	for _, d := range deleted {
		deletedAt[address{d.Schema.Name, string(d.Key)}] = d.When
	}
	targets, err := e.targets(ctx, written)
	if err != nil {
		return err
	}
	for _, t := range targets {
		when, gone := deletedAt[address{t.ref.Entity, string(t.key)}]
		if gone && when < t.holder.When && t.ref.OnDelete == tag.Cascade {
			return e.errNoTarget(t)
		}
	}
	return nil
}

// requireTargets makes sure that the written records' references have targets. A first
// run only has the commit check that each is present, so that it does not conflict with
// changes to one. A rerun looks for the one that is missing.
func (e Enforcer) requireTargets(ctx context.Context) error {
	targets, err := e.targets(ctx, e.Pending.Written)
	if err != nil || len(targets) == 0 {
		return err
	}
	if err := e.refuseHiddenTargets(ctx, targets); err != nil {
		return err
	}
	missing := make([]bool, len(targets))
	if e.Tx.Reruns > 0 {
		missing, err = e.Tx.Missing(ctx, targetKeys(targets))
		if err != nil {
			return err
		}
	}
	for i, t := range targets {
		if !e.Tx.Presume(t.ref.Entity, t.key, !missing[i]) {
			return e.errNoTarget(t)
		}
	}
	return nil
}

// refuseHiddenTargets takes a target that its holder's scope hides as missing.
func (e Enforcer) refuseHiddenTargets(ctx context.Context, all []target) error {
	var targets []target
	for _, t := range all {
		if t.holder.Scope.Limits(t.ref.Entity) {
			targets = append(targets, t)
		}
	}
	if len(targets) == 0 {
		return nil
	}
	keys := targetKeys(targets)
	return e.Tx.Get(ctx, keys, func(i int, entry stores.Entry) error {
		hidden, err := targets[i].holder.Scope.Hides(keys[i].Space, entry)
		if err != nil || !hidden {
			return err
		}
		return e.errNoTarget(targets[i])
	})
}

func targetKeys(targets []target) []stores.Key {
	keys := make([]stores.Key, len(targets))
	for i, t := range targets {
		keys[i] = stores.Key{Space: t.ref.Entity, Bytes: t.key}
	}
	return keys
}

func (e Enforcer) errNoTarget(t target) error {
	hint := ""
	if known := e.Schemas.Names(); !slices.Contains(known, t.ref.Entity) {
		hint = "; this program has registered no such entity" + shape.Suggest(t.ref.Entity, known)
	}
	target := errs.PrivateValue(e.Schemas.Describe(t.ref.Entity, t.key))
	err := errs.New(errs.ErrConstraint, "it refers to %v, which does not exist%s", target, hint)
	s := t.holder.Schema
	return s.Fail(t.holder.Key, errs.InField(s.GoName(t.ref.Field), err))
}
