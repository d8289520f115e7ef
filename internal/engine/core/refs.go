package core

import (
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/engine/refs"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/stores"
)

// EnforceRefs holds the transaction's state to every ondelete tag in the catalog.
// [DB.Run] calls it before the commit.
func (tx *Tx) EnforceRefs(ctx context.Context) error {
	return tx.enforcer().Enforce(ctx)
}

// Referred is [refs.Enforcer.Referred].
func (tx *Tx) Referred(ctx context.Context, s *entity.Schema, keys [][]byte) (map[string]bool, error) {
	return tx.enforcer().Referred(ctx, s, keys)
}

func (tx *Tx) enforcer() refs.Enforcer {
	return refs.Enforcer{Tx: tx.Tx, Host: refsHost{tx}, Schemas: &tx.db.Schemas.Cache, Pending: &tx.refs}
}

func (tx *Tx) changed(m *Mutation) refs.Record {
	origin := refs.Origin{Schema: m.Schema, Scope: m.Entity.scope}
	return refs.Record{Origin: origin, Key: m.Key, When: tx.Changes(), HookDepth: tx.hookDepth}
}

// refsHost is a transaction as a [refs.Host].
type refsHost struct{ *Tx }

func (tx refsHost) Referrer(ctx context.Context, name string, scope *subset.Scope) (refs.Referrer, *entity.Schema, error) {
	h, err := tx.db.Schemas.Entity(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	h.scope = scope
	s, err := tx.Use(ctx, h)
	return referrer{tx: tx.Tx, entity: h, schema: s}, s, err
}

func (tx refsHost) CallHooks(ctx context.Context, changes []hooks.Change, depth int) error {
	defer func(before int) { tx.hookDepth = before }(tx.hookDepth)
	tx.hookDepth = depth
	err := tx.callHooks(ctx, changes)
	if err == nil && tx.writesOverlapped.Load() {
		return errConcurrentWrites
	}
	return err
}

// referrer is an entity as a [refs.Referrer].
type referrer struct {
	tx     *Tx
	entity *Handle
	schema *entity.Schema
}

func (r referrer) Delete(ctx context.Context, keys [][]byte) (changes []hooks.Change, err error) {
	err = r.tx.WriteOnce(ctx, func(w *Writer) error {
		deletions := Deletions(r.entity, keys)
		if err := w.Apply(ctx, deletions...); err != nil {
			return err
		}
		if slices.ContainsFunc(deletions, func(m *Mutation) bool { return m.Unchanged }) {
			return subset.ErrReachesOutside
		}
		for _, key := range keys {
			r.noteCascade(key, true)
		}
		changes = w.takeChanges()
		return nil
	})
	return changes, err
}

func (r referrer) Edit(ctx context.Context, keys [][]byte, edit func([]byte) ([]byte, error)) (changes []hooks.Change, err error) {
	if err := r.tx.Prefetch(ctx, StoreKeys(r.schema, keys)); err != nil {
		return nil, err
	}
	err = r.tx.WriteOnce(ctx, func(w *Writer) error {
		w.SkipRefs = true // removing a key cannot make another one dangle
		for _, key := range keys {
			document, err := edit(key)
			if err == nil && document != nil {
				r.noteCascade(key, false)
				err = w.Apply(ctx, &Mutation{Entity: r.entity, Key: key, Value: Edited(document), Version: RaiseVersion})
			}
			if err != nil {
				return r.schema.Fail(key, err)
			}
		}
		changes = w.takeChanges()
		return nil
	})
	return changes, err
}

func (r referrer) noteCascade(key []byte, deleted bool) {
	if r.tx.OnCascade != nil {
		r.tx.OnCascade(r.schema.Name, key, deleted)
	}
}

// StoreKeys returns the request for an entity's records with some encoded keys.
func StoreKeys(s *entity.Schema, keys [][]byte) []stores.Key {
	request := make([]stores.Key, len(keys))
	for i, key := range keys {
		request[i] = stores.Key{Space: s.Space, Bytes: key}
	}
	return request
}
