package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/index"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// Fault is a kind of problem. Package mapper documents them for users.
type Fault uint8

// The faults.
const (
	BadRecord Fault = iota + 1
	MissingEntry
	StaleEntry
	BrokenRef
	DanglingRef
)

// Finding is a problem in one stored entry.
type Finding struct {
	Fault Fault
	errs.Error
	entry stores.Entry
	index *index.Index
}

// audit examines entries of one space. Its reads may race with writers.
type audit func(ctx context.Context, r txn.Reader, entries []stores.Entry) ([]Finding, error)

// inspect runs an audit over a space. It looks again at each suspect, in a
// transaction, so that a write in between is not taken for a fault. Then it
// gives the findings to act, in that transaction.
func (db *DB) inspect(ctx context.Context, space string, examine audit, act func(*work, []Finding) error) (all []Finding, err error) {
	sizes := newBatcher()
	err = pages(ctx, db.store, stores.Range{Space: space}, sizes, func(page []stores.Entry) error {
		first, err := examine(ctx, db.store, page)
		if err != nil {
			return err
		}
		suspects := make([]stores.Entry, len(first))
		for i, f := range first {
			suspects[i] = f.entry
		}
		slices.SortFunc(suspects, func(a, b stores.Entry) int { return bytes.Compare(a.Key, b.Key) })
		suspects = slices.CompactFunc(suspects, func(a, b stores.Entry) bool { return bytes.Equal(a.Key, b.Key) })
		_, err = commit(sizes, suspects, func(batch []stores.Entry) (int, error) {
			confirmed, err := db.confirm(ctx, keysOf(space, batch), examine, act)
			all = append(all, confirmed...)
			return sizeOf(batch), err
		})
		return err
	})
	return all, err
}

func (db *DB) confirm(ctx context.Context, keys []stores.Key, examine audit, act func(*work, []Finding) error) (findings []Finding, err error) {
	if db.sharded() {
		return db.lookAgain(ctx, keys, examine)
	}
	err = db.runBatch(ctx, len(keys), func(w *work) error {
		var now []stores.Entry
		err := w.tx.Get(ctx, keys, func(_ int, e stores.Entry) error {
			now = append(now, e)
			return nil
		})
		if err == nil {
			findings, err = examine(ctx, w.tx, now)
		}
		if err != nil || act == nil {
			return err
		}
		return act(w, findings)
	})
	if err != nil {
		return nil, err
	}
	return findings, nil
}

// Verify checks the store's pages and every entity of the catalog, while others may be writing.
func (db *DB) Verify(ctx context.Context) ([]Finding, error) {
	if db.closed.Load() {
		return nil, errClosed
	}
	damage := stores.CheckIntegrity(ctx, db.watched.Store)
	if damage != nil && !errors.Is(damage, errs.ErrCorrupt) {
		return nil, damage
	}
	found, err := db.verifyEntities(ctx)
	return found, errors.Join(damage, err)
}

func (db *DB) verifyEntities(ctx context.Context) (all []Finding, err error) {
	entities, err := catalog.All(ctx, db.store)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entities, func(a, b *catalog.Entity) int { return strings.Compare(a.Name, b.Name) })
	known := map[string]*catalog.Entity{}
	for _, e := range entities {
		known[e.Name] = e
	}
	for _, e := range entities {
		if ctx.Err() != nil {
			return all, cmp.Or(err, ctx.Err())
		}
		if e.Type != nil {
			found, failed := db.verifyOpen(ctx, e, known)
			all = append(all, found...)
			err = errors.Join(err, failed)
		}
	}
	return all, err
}

// verifyOpen verifies an entity, but for what a migration or a copy has closed.
func (db *DB) verifyOpen(ctx context.Context, e *catalog.Entity, known map[string]*catalog.Entity) ([]Finding, error) {
	if err := e.Readable(); err != nil {
		return nil, err
	}
	read := []string{e.Name}
	found, err := db.verify(ctx, e.Name, func(r reference) bool {
		target := known[r.Entity]
		if target == nil || target.Type == nil || target.Expires != "" { // such a key dangles by design
			return r.OnDelete != ""
		}
		if target.Readable() == nil {
			read = append(read, target.Name)
		}
		return target.Readable() == nil
	})
	if len(found) == 0 {
		return nil, errs.InRecord(e.Name, nil, err)
	}
	now, failed := catalog.Load(ctx, db.store, read...)
	if failed == nil && slices.ContainsFunc(now, func(is *catalog.Entity) bool { return is.Readable() != nil || is.Epoch != known[is.Name].Epoch }) {
		found = nil
		failed = errs.New(errs.ErrSchema, "a migration or a copy replaced records while they were checked: verify again")
	}
	return found, errs.InRecord(e.Name, nil, cmp.Or(err, failed))
}

// verify checks an entity's records and indexes, and the references that follow chooses.
func (db *DB) verify(ctx context.Context, name string, follow func(reference) bool) ([]Finding, error) {
	tables, err := db.load(ctx, name)
	if err != nil {
		return nil, err
	}
	f, err := tables[0].latest.Load().current()
	if err != nil {
		return nil, err
	}
	ready := slices.DeleteFunc(slices.Clone(f.indexes), func(x *index.Index) bool { return x.Building })
	refs := slices.DeleteFunc(slices.Clone(f.refs), func(r reference) bool { return !follow(r) })
	doubts, err := db.survey(ctx, f, ready)
	if err != nil {
		return nil, err
	}
	if doubts == nil {
		ready = nil
	}
	all, err := db.inspect(ctx, name, recordAudit{f, ready, doubts, refs}.run, nil)
	for i := 0; err == nil && i < len(ready); i++ {
		var found []Finding
		found, err = db.inspect(ctx, ready[i].Space, entryAudit{f, ready[i], doubts}.run, nil)
		all = append(all, found...)
	}
	return all, err
}

// Reindex repairs indexes in place: all, or those named by their fields, joined
// by plus signs. Queries and writers carry on meanwhile.
func (b *Binding) Reindex(ctx context.Context, names []string) error {
	db := b.db
	entity := b.name
	if _, err := db.load(ctx, entity); err != nil {
		return err
	}
	f, err := b.current()
	if err != nil {
		return err
	}
	if err := f.Writable(); err != nil { // readers may still be in an index that a migration is dropping
		return err
	}
	chosen := f.indexes
	if len(names) > 0 {
		chosen = nil
	}
	for _, name := range names {
		before := len(chosen)
		for _, x := range f.indexes {
			if f.goName(x.Fields...) == name {
				chosen = append(chosen, x)
			}
		}
		if len(chosen) == before {
			return &errs.Error{Entity: entity, Field: name, Err: errs.New(errs.ErrInvalid, "there is no index on it")}
		}
	}
	err = db.repair(ctx, f, chosen)
	if err == nil && len(names) == 0 {
		err = db.dropRemovedIndexes(ctx, f.layout)
	}
	return errs.InRecord(entity, nil, err)
}

// dropRemovedIndexes frees what a crash left of indexes that the catalog no
// longer has. Their numbers are never used again.
func (db *DB) dropRemovedIndexes(ctx context.Context, l *layout) (err error) {
	for id := 1; id <= l.LastIndex && err == nil; id++ {
		if !slices.ContainsFunc(l.Indexes, func(x catalog.Index) bool { return x.ID == id }) {
			err = db.store.DropSpace(ctx, l.IndexSpace(id))
		}
	}
	return err
}

func (db *DB) repair(ctx context.Context, f *fit, indexes []*index.Index) error {
	doubts, err := db.survey(ctx, f, indexes)
	if doubts == nil {
		return err
	}
	for _, x := range indexes {
		_, err := db.inspect(ctx, x.Space, entryAudit{f, x, doubts}.run, func(w *work, stale []Finding) error {
			for _, s := range stale {
				w.tx.Delete(x.Space, s.entry.Key)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	_, err = db.inspect(ctx, f.Name, recordAudit{fit: f, indexes: indexes, ledger: doubts}.run, func(w *work, found []Finding) error {
		for _, missing := range found {
			if missing.Fault != MissingEntry {
				continue
			}
			if err := w.enter(ctx, f, missing.index, []stores.Key{{Space: f.Name, Bytes: missing.entry.Key}}); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
