package core

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/stores"
)

// orphans stands for the records in which one reference holds a deleted key.
type orphans struct {
	tx     *Tx
	entity *Handle
	schema *entity.Schema
	ref    *entity.Reference
	// target is the schema of the deleted records, and deleted their keys, in order.
	target  *entity.Schema
	deleted query.Tuples
	// hookDepth is how many hooks had led to the deletions.
	hookDepth int
}

// applyOnDelete does what the ondelete tags say for the deleted records. All cascades
// come first, since they may remove a record that would restrict.
//
// Hooks may delete further records. Those are followed depth first, so that a circle
// reaches the limit on depth before it has grown wide.
func (tx *Tx) applyOnDelete(ctx context.Context) error {
	defer func(depth int) { tx.hookDepth = depth }(tx.hookDepth)
	var later, laterOfHooks []orphans
	for {
		var err error
		switch last := len(laterOfHooks) - 1; {
		case len(tx.deleted) > 0:
			var rest []orphans
			rest, err = tx.cascadeLatest(ctx)
			if tx.hookDepth > 0 {
				laterOfHooks = append(laterOfHooks, rest...)
			} else {
				later = append(later, rest...)
			}
		case last >= 0:
			err = laterOfHooks[last].unlinkOrRestrict(ctx)
			laterOfHooks = laterOfHooks[:last]
		case len(later) > 0:
			err = later[0].unlinkOrRestrict(ctx)
			later = later[1:]
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// cascadeLatest does the cascades of what takeOrphans finds, and returns the other orphans.
func (tx *Tx) cascadeLatest(ctx context.Context) (rest []orphans, _ error) {
	found, err := tx.takeOrphans(ctx)
	if err != nil {
		return nil, err
	}
	for _, o := range found {
		if o.ref.OnDelete != tag.Cascade {
			rest = append(rest, o)
		} else if err := o.cascade(ctx); err != nil {
			return nil, o.entity.scope.Conceal(err)
		}
	}
	return rest, nil
}

func (o orphans) unlinkOrRestrict(ctx context.Context) error {
	if o.ref.OnDelete != tag.Unlink {
		return o.entity.scope.Conceal(o.restrict(ctx))
	}
	o.tx.hookDepth = o.hookDepth
	return o.entity.scope.Conceal(o.unlink(ctx))
}

// takeOrphans takes the latest deleted records off their list, and returns the references
// to them: one record that a hook led to, or all since the last such. It goes on at their depth.
func (tx *Tx) takeOrphans(ctx context.Context) ([]orphans, error) {
	first := len(tx.deleted) - 1
	tx.hookDepth = tx.deleted[first].hookDepth
	for tx.hookDepth == 0 && first > 0 && tx.deleted[first-1].hookDepth == 0 {
		first--
	}
	deleted, err := tx.stillDeleted(ctx, tx.deleted[first:])
	if err != nil {
		return nil, err
	}
	tx.deleted = tx.deleted[:first]

	var targets []origin
	keys := map[origin]query.Tuples{}
	for _, d := range deleted {
		if keys[d.origin] == nil {
			targets = append(targets, d.origin)
		}
		keys[d.origin] = append(keys[d.origin], d.key)
	}
	var found []orphans
	for _, target := range targets {
		slices.SortFunc(keys[target], bytes.Compare)
		found, err = tx.appendOrphans(ctx, found, target, keys[target])
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (tx *Tx) appendOrphans(ctx context.Context, found []orphans, from origin, deleted query.Tuples) ([]orphans, error) {
	target := from.schema
	for _, name := range target.Referrers {
		h, err := tx.db.Schemas.Entity(ctx, name)
		if err != nil {
			return nil, err
		}
		h.scope = from.scope
		s, err := tx.Use(ctx, h)
		if err != nil {
			return nil, err
		}
		for i, ref := range s.References {
			if ref.Entity == target.Name && ref.Enforced() {
				found = append(found, orphans{
					tx: tx, entity: h, schema: s, ref: &s.References[i], target: target, deleted: deleted, hookDepth: tx.hookDepth,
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
	keys, err := query.CandidateKeys(ctx, plan, o.tx.Tx)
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
	keys, err := cursor.List(ctx, o.schema.ForDecoding(o.tx.Tx))
	return keys, errs.InRecord(o.schema.Name, nil, err)
}

func (o orphans) cascade(ctx context.Context) error {
	keys, err := o.keys(ctx, 0)
	if err != nil || len(keys) == 0 {
		return err
	}
	deletions := Deletions(o.entity, keys)
	if err := o.tx.Apply(ctx, deletions...); err != nil {
		return err
	}
	if slices.ContainsFunc(deletions, func(m *Mutation) bool { return m.Unchanged }) {
		return errs.InRecord(o.target.Name, nil, subset.ErrReachesOutside)
	}
	return nil
}

func (o orphans) restrict(ctx context.Context) error {
	keys, err := o.keys(ctx, 1)
	if err != nil || len(keys) == 0 {
		return err
	}
	holder, err := o.tx.Record(ctx, o.schema, keys[0])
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
	if inside, err := o.entity.scope.Contains(o.schema, holder.Document); !inside {
		return o.target.Fail(target, cmp.Or(err, subset.ErrReferencedOutside))
	}
	return o.target.Fail(target, errs.New(errs.ErrReferenced, "field %s of %s refers to it: change or delete that record first",
		o.schema.GoName(o.ref.Field), o.schema.Describe(keys[0])))
}

func (o orphans) unlink(ctx context.Context) error {
	keys, err := o.candidateKeys(ctx)
	if err != nil {
		return err
	}
	if err := o.tx.Prefetch(ctx, StoreKeys(o.schema, keys)); err != nil {
		return err
	}
	return o.tx.Write(ctx, func(w *Writer) error {
		w.SkipRefs = true // removing a key cannot make another one dangle
		for _, key := range keys {
			if err := o.unlinkOne(ctx, w, key); err != nil {
				return o.schema.Fail(key, err)
			}
		}
		return nil
	})
}

func (o orphans) unlinkOne(ctx context.Context, w *Writer, key []byte) error {
	old, err := o.tx.Record(ctx, o.schema, key)
	if err != nil || !old.Exists() {
		return err
	}
	isOrphan := false
	document, err := o.ref.Without(old.Document, func(target []byte) bool {
		deleted := o.isDeleted(target)
		isOrphan = isOrphan || deleted
		return deleted
	})
	if err != nil || !isOrphan {
		return err
	}
	if inside, err := o.entity.scope.Contains(o.schema, old.Document); !inside {
		return errs.InRecord(o.target.Name, nil, cmp.Or(err, subset.ErrReachesOutside))
	}
	return w.Apply(ctx, &Mutation{Entity: o.entity, Key: key, Value: Edited(document), Version: RaiseVersion})
}

// StoreKeys returns the request for an entity's records with some encoded keys.
func StoreKeys(s *entity.Schema, keys [][]byte) []stores.Key {
	request := make([]stores.Key, len(keys))
	for i, key := range keys {
		request[i] = stores.Key{Space: s.Space, Bytes: key}
	}
	return request
}
