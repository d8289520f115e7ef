package refs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/query"
)

// orphans stands for the records in which one reference holds a deleted key.
type orphans struct {
	Enforcer
	entity Referrer
	schema *entity.Schema
	scope  *subset.Scope
	ref    *entity.Reference
	// target is the schema of the deleted records, and deleted their keys, in order.
	target  *entity.Schema
	deleted query.Tuples
}

// effects is what some deletions have led to.
type effects struct {
	// unhooked are the cascades and unlinkings whose hooks are still to be called.
	unhooked []scopedChanges
	// hookDepth is the most hooks that had led to one of the deletions.
	hookDepth int
	// restricting are the references that must be without orphans in the end.
	restricting []orphans
}

type scopedChanges struct {
	scope   *subset.Scope
	changes []hooks.Change
}

func (f *effects) add(o orphans, changes []hooks.Change) {
	if len(changes) > 0 {
		f.unhooked = append(f.unhooked, scopedChanges{scope: o.scope, changes: changes})
	}
}

// followDeletions cascades and unlinks for the pending deletions, and appends the references
// that restrict them. The records written before the index since are older than those deletions.
//
// Hooks are called only once all of that is done, so what a hook finds, and what becomes of its
// writes, does not depend on the order of the entities. A hook's own deletions are followed
// before the next record's hooks, so that a circle reaches the limit on depth before it has grown wide.
func (e Enforcer) followDeletions(ctx context.Context, restricting []orphans, since int) ([]orphans, error) {
	if len(e.Pending.Deleted) == 0 {
		return restricting, nil
	}
	if err := e.refuseWritesForDeletedTargets(ctx, e.Pending.Written[since:]); err != nil {
		return nil, err
	}
	done := effects{restricting: restricting}
	if err := e.cascadeAndUnlink(ctx, &done); err != nil {
		return nil, err
	}
	restricting = done.restricting
	for _, group := range done.unhooked {
		for i := range group.changes {
			since = len(e.Pending.Written)
			err := e.Host.CallHooks(ctx, group.changes[i:i+1], done.hookDepth)
			if err != nil {
				return nil, group.scope.Conceal(err)
			}
			restricting, err = e.followDeletions(ctx, restricting, since)
			if err != nil {
				return nil, err
			}
		}
	}
	return restricting, nil
}

// cascadeAndUnlink does all cascades first, since they may remove a record that would be unlinked.
func (e Enforcer) cascadeAndUnlink(ctx context.Context, done *effects) error {
	for _, d := range e.Pending.Deleted {
		done.hookDepth = max(done.hookDepth, d.HookDepth)
	}
	var unlinking []orphans
	for len(e.Pending.Deleted) > 0 {
		found, err := e.takeOrphans(ctx)
		if err != nil {
			return err
		}
		for _, o := range found {
			switch o.ref.OnDelete {
			case tag.Cascade:
				changes, err := o.cascade(ctx)
				if err != nil {
					return o.scope.Conceal(err)
				}
				done.add(o, changes)
			case tag.Unlink:
				unlinking = append(unlinking, o)
			default:
				done.restricting = append(done.restricting, o)
			}
		}
	}
	for _, o := range unlinking {
		changes, err := o.unlink(ctx)
		if err != nil {
			return o.scope.Conceal(err)
		}
		done.add(o, changes)
	}
	return nil
}

// takeOrphans takes the deleted records off their list, and returns the references to them.
func (e Enforcer) takeOrphans(ctx context.Context) ([]orphans, error) {
	deleted, err := e.stillDeleted(ctx)
	if err != nil {
		return nil, err
	}
	e.Pending.Deleted = e.Pending.Deleted[:0]

	var targets []Origin
	keys := map[Origin]query.Tuples{}
	for _, d := range deleted {
		if keys[d.Origin] == nil {
			targets = append(targets, d.Origin)
		}
		keys[d.Origin] = append(keys[d.Origin], d.Key)
	}
	var found []orphans
	for _, target := range targets {
		slices.SortFunc(keys[target], bytes.Compare)
		found, err = e.appendOrphans(ctx, found, target, keys[target])
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (e Enforcer) appendOrphans(ctx context.Context, found []orphans, from Origin, deleted query.Tuples) ([]orphans, error) {
	target := from.Schema
	for _, name := range target.Referrers {
		referrer, s, err := e.Host.Referrer(ctx, name, from.Scope)
		if err != nil {
			return nil, err
		}
		for i, ref := range s.References {
			if ref.Entity == target.Name && ref.Enforced() {
				found = append(found, orphans{
					Enforcer: e, entity: referrer, schema: s, scope: from.Scope, ref: &s.References[i], target: target, deleted: deleted,
				})
			}
		}
	}
	return found, nil
}

func (o orphans) isDeleted(key []byte) bool {
	_, found := slices.BinarySearchFunc(o.deleted, key, bytes.Compare)
	return found
}

// plan finds the orphans: all of them, or for a limit above 0 that many.
func (o orphans) plan(limit int) (*query.Plan, error) {
	return o.schema.StoredQueries.Plan(query.Spec{
		Conds:    []query.Cond{{Op: query.In, Field: o.ref.Field, Value: o.deleted}},
		AnyOrder: true,
		Limit:    limit,
		Limited:  limit > 0,
	})
}

// candidateKeys returns the keys of all orphans, and perhaps of other records.
func (o orphans) candidateKeys(ctx context.Context) ([][]byte, error) {
	plan, err := o.plan(0)
	if err != nil {
		return nil, err
	}
	if !query.ReadsOnlyIndexes(plan) {
		return o.keys(ctx, 0)
	}
	keys, err := query.CandidateKeys(ctx, plan, o.Tx)
	return keys, errs.InRecord(o.schema.Name, nil, err)
}

// keys returns the orphans' keys: all of them, or for a limit above 0 that many.
func (o orphans) keys(ctx context.Context, limit int) ([][]byte, error) {
	plan, err := o.plan(limit)
	if err != nil {
		return nil, err
	}
	rows := &entity.KeyRows{Opener: entity.Opener{Schema: o.schema}}
	cursor := query.Cursor[[]byte]{Plan: plan, Rows: rows, Chunk: query.BulkChunk}
	keys, err := cursor.List(ctx, o.schema.ForDecoding(o.Tx))
	return keys, errs.InRecord(o.schema.Name, nil, err)
}

func (o orphans) cascade(ctx context.Context) ([]hooks.Change, error) {
	keys, err := o.keys(ctx, 0)
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	changes, err := o.entity.Delete(ctx, keys)
	if errors.Is(err, subset.ErrReachesOutside) {
		return nil, errs.InRecord(o.target.Name, nil, err)
	}
	return changes, err
}

func (o orphans) restrict(ctx context.Context) error {
	keys, err := o.keys(ctx, 1)
	if err != nil || len(keys) == 0 {
		return err
	}
	holder, err := o.Host.Record(ctx, o.schema, keys[0])
	if err != nil {
		return err
	}
	var target []byte
	err = o.ref.Targets(holder.Document, func(key []byte) error {
		if target == nil && o.isDeleted(key) {
			target = bytes.Clone(key)
		}
		return nil
	})
	if err != nil {
		return o.schema.Fail(keys[0], err)
	}
	if inside, err := o.scope.Contains(o.schema, holder.Document); !inside {
		return o.target.Fail(target, cmp.Or(err, subset.ErrReferencedOutside))
	}
	return o.target.Fail(target, errs.New(errs.ErrReferenced, "field %s of %s refers to it: change or delete that record first",
		o.schema.GoName(o.ref.Field), o.schema.Describe(keys[0])))
}

func (o orphans) unlink(ctx context.Context) ([]hooks.Change, error) {
	keys, err := o.candidateKeys(ctx)
	if err != nil {
		return nil, err
	}
	return o.entity.Edit(ctx, keys, func(key []byte) ([]byte, error) { return o.unlinked(ctx, key) })
}

// unlinked returns a record's document without the deleted keys, or nil if it is no orphan.
func (o orphans) unlinked(ctx context.Context, key []byte) ([]byte, error) {
	old, err := o.Host.Record(ctx, o.schema, key)
	if err != nil || !old.Exists() {
		return nil, err
	}
	isOrphan := false
	document, err := o.ref.Without(old.Document, func(target []byte) bool {
		deleted := o.isDeleted(target)
		isOrphan = isOrphan || deleted
		return deleted
	})
	if err != nil || !isOrphan {
		return nil, err
	}
	if inside, err := o.scope.Contains(o.schema, old.Document); !inside {
		return nil, errs.InRecord(o.target.Name, nil, cmp.Or(err, subset.ErrReachesOutside))
	}
	return document, nil
}
