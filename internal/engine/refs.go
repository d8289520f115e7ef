package engine

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/stores"
)

// enforceRefs holds the transaction's final state to every ondelete tag in the
// catalog. Cascades come first, since they may remove what would restrict.
func (w *work) enforceRefs(ctx context.Context) error {
	if err := w.refuseLateChildren(ctx); err != nil {
		return err
	}
	var later []orphans
	for len(w.deleted) > 0 {
		found, err := w.orphans(ctx)
		if err != nil {
			return err
		}
		for _, o := range found {
			if o.ref.OnDelete != tag.Cascade {
				later = append(later, o)
			} else if err := o.cascade(ctx, w); err != nil {
				return err
			}
		}
	}
	for _, o := range later {
		act := o.restrict
		if o.ref.OnDelete == tag.Unlink {
			act = o.unlink
		}
		if err := act(ctx, w); err != nil {
			return err
		}
	}
	return w.checkTargets(ctx)
}

// refuseLateChildren refuses a record that was written for a target which was
// already deleted. The cascade would drop that write without a word.
func (w *work) refuseLateChildren(ctx context.Context) error {
	if len(w.deleted) == 0 || len(w.written) == 0 {
		return nil
	}
	deletedAt := map[address]int{}
	for _, d := range w.deleted {
		if _, back, _ := w.tx.One(ctx, d.fit.Name, d.key); !back {
			deletedAt[address{d.fit.Name, string(d.key)}] = d.when
		}
	}
	return w.eachTarget(ctx, func(t touched, ref *reference, key []byte) error {
		if when, gone := deletedAt[address{ref.Entity, string(key)}]; gone && when < t.when && ref.OnDelete == tag.Cascade {
			return w.noTarget(t, ref, key)
		}
		return nil
	})
}

// eachTarget visits the keys that the written records' enforced references hold.
func (w *work) eachTarget(ctx context.Context, visit func(t touched, ref *reference, key []byte) error) error {
	for _, t := range w.written {
		now, err := w.read(ctx, t.fit, t.key)
		for i := 0; err == nil && now.document != nil && i < len(t.fit.refs); i++ {
			var refused error
			if ref := &t.fit.refs[i]; ref.OnDelete != "" {
				err = ref.targets(now.document, func(key []byte) error {
					refused = visit(t, ref, key)
					return refused
				})
			}
			err = cmp.Or(refused, err)
		}
		if err != nil {
			return t.fit.fail(t.key, err)
		}
	}
	return nil
}

func (w *work) noTarget(t touched, ref *reference, key []byte) error {
	w.db.mu.Lock()
	registered := slices.Collect(maps.Keys(w.db.tables))
	w.db.mu.Unlock()
	hint := ""
	if !slices.Contains(registered, ref.Entity) {
		hint = "; this program has registered no such entity" + shape.Suggest(ref.Entity, registered)
	}
	return t.fit.fail(t.key, errs.InField(t.fit.goName(ref.Field),
		errs.New(errs.ErrInvalid, "it refers to %s, which does not exist%s", t.fit.describeTarget(ref.Entity, key), hint)))
}

// orphans stands for the records whose reference holds a deleted key.
type orphans struct {
	fit    *fit
	ref    *reference
	target *fit
	gone   query.Tuples // in order
}

// orphans takes the pending deletions, and returns the references to them.
func (w *work) orphans(ctx context.Context) (found []orphans, err error) {
	var targets []*fit
	gone := map[*fit]query.Tuples{}
	for _, d := range w.deleted {
		if _, back, _ := w.tx.One(ctx, d.fit.Name, d.key); back {
			continue
		}
		if gone[d.fit] == nil {
			targets = append(targets, d.fit)
		}
		gone[d.fit] = append(gone[d.fit], d.key)
	}
	w.deleted = w.deleted[:0]
	for _, target := range targets {
		slices.SortFunc(gone[target], bytes.Compare)
		for _, name := range target.Referrers {
			f, err := w.entity(ctx, name)
			if err != nil {
				return nil, err
			}
			for i, ref := range f.refs {
				if ref.Entity == target.Name && ref.OnDelete != "" {
					found = append(found, orphans{f, &f.refs[i], target, gone[target]})
				}
			}
		}
	}
	return found, nil
}

func (w *work) entity(ctx context.Context, name string) (*fit, error) {
	b, err := w.db.Entity(ctx, name)
	if err != nil {
		return nil, err
	}
	return w.use(b)
}

func (o orphans) isGone(key []byte) bool {
	_, found := slices.BinarySearchFunc(o.gone, key, bytes.Compare)
	return found
}

// keys returns the orphans' keys: all of them, or for a limit above 0 that many.
func (o orphans) keys(ctx context.Context, w *work, limit int) ([]stores.Key, error) {
	plan, err := o.fit.storedQueries.Plan(query.Spec{
		Conds: []query.Cond{{Op: query.In, Field: o.ref.Field, Value: o.gone}}, AnyOrder: true, Limit: limit, Limited: limit > 0,
	})
	if err != nil {
		return nil, err
	}
	cursor := query.Cursor[stores.Key]{Plan: plan, Rows: &keyRows{opener{fit: o.fit}}, Chunk: query.BulkChunk}
	keys, err := cursor.List(ctx, o.fit.through(w.tx))
	return keys, errs.InRecord(o.fit.Name, nil, err)
}

func (o orphans) cascade(ctx context.Context, w *work) error {
	keys, err := o.keys(ctx, w, 0)
	if err != nil {
		return err
	}
	return w.remove(ctx, o.fit, keys)
}

func (o orphans) restrict(ctx context.Context, w *work) error {
	keys, err := o.keys(ctx, w, 1)
	if err != nil || len(keys) == 0 {
		return err
	}
	holder, err := w.read(ctx, o.fit, keys[0].Bytes)
	if err != nil {
		return err
	}
	var target []byte
	_ = o.ref.targets(holder.document, func(key []byte) error { // the query has read the same field
		if target == nil && o.isGone(key) {
			target = bytes.Clone(key)
		}
		return nil
	})
	return o.target.fail(target, errs.New(errs.ErrReferenced, "field %s of %s refers to it: change or delete that record first",
		o.fit.goName(o.ref.Field), o.fit.describe(keys[0].Bytes)))
}

func (o orphans) unlink(ctx context.Context, w *work) error {
	keys, err := o.keys(ctx, w, 0)
	if err == nil {
		err = w.prefetch(ctx, keys)
	}
	x := indexer{work: w}
	for i := 0; err == nil && i < len(keys); i++ {
		err = o.fit.fail(keys[i].Bytes, o.unlinkOne(ctx, &x, keys[i].Bytes))
	}
	if err != nil {
		return err
	}
	return x.finish(ctx)
}

func (o orphans) unlinkOne(ctx context.Context, x *indexer, key []byte) error {
	f := o.fit
	old, err := x.work.read(ctx, f, key)
	if err != nil || old.document == nil {
		return err
	}
	document, err := o.ref.path.Edit(nil, old.document, func(value []byte) ([]byte, error) {
		if target, err := appendKey(nil, o.ref.path.Type, o.ref.zero, value); err != nil || o.isGone(target) {
			return nil, err
		}
		return value, nil
	})
	if err == nil {
		document, err = f.raiseVersion(document, old)
	}
	if err == nil && f.partial {
		_, err = f.keep(old.Record, document, old) // refuses where a plugin codec would lose fields
	}
	if err != nil {
		return err
	}
	rec, err := f.converter.Rewrite(old.Record, document)
	if err != nil {
		return err
	}
	written := x.work.written // removing a key cannot make another one dangle
	defer func() { x.work.written = written }()
	return x.work.put(x, f, key, old, rec, document)
}

// checkTargets makes sure that the written records' references have targets.
func (w *work) checkTargets(ctx context.Context) error {
	type demand struct {
		touched
		ref *reference
	}
	var demands []demand
	var targets []stores.Key
	err := w.eachTarget(ctx, func(t touched, ref *reference, key []byte) error {
		demands = append(demands, demand{t, ref})
		targets = append(targets, stores.Key{Space: ref.Entity, Bytes: w.tx.Own(key)})
		return nil
	})
	if err != nil {
		return err
	}
	// A first run only demands that each target is present, so that it does not
	// conflict with changes to one. A rerun looks for the one that is missing.
	var missing []bool
	if w.tx.Reruns > 0 && len(targets) > 0 {
		if missing, err = w.tx.Missing(ctx, targets); err != nil {
			return err
		}
	}
	for i, target := range targets {
		if d := demands[i]; !w.tx.Presume(target.Space, target.Bytes, missing == nil || !missing[i]) {
			return w.noTarget(d.touched, d.ref, target.Bytes)
		}
	}
	return nil
}
