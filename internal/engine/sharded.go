package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// sharded reports whether a transaction is held to one record.
func (db *DB) sharded() bool { return !db.caps.Atomic || !db.caps.Ordered }

// apart reports whether a call does each record in a transaction of its own.
func (db *DB) apart(ctx context.Context) bool {
	if !db.sharded() {
		return false
	}
	s, err := db.scope(ctx)
	return s == nil && err == nil
}

// recheck stands in for the commit's check of the catalog, on a sharded store. It
// reads the entries that a write needs again, if a copy may have begun or ended.
func (b *Binding) recheck(ctx context.Context, saving Joins) error {
	if !b.db.sharded() || b.db.closed.Load() {
		return nil
	}
	if err := b.refresh(ctx, b.table.layout.Load().State != ""); err != nil {
		return err
	}
	for _, j := range saving {
		if err := j.link.target.recheck(ctx, j.next); err != nil {
			return err
		}
	}
	return nil
}

// joinReader returns what a write made with ctx loads related records from.
func (w *work) joinReader(ctx context.Context) txn.Reader {
	if w.db.apart(ctx) {
		return uncached{w.db.store}
	}
	return w.tx
}

// uncached keeps the cache out of a write, as a transaction does.
type uncached struct{ txn.Reader }

func (r uncached) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i].Fresh = true
	}
	return r.Reader.Get(ctx, keys, visit)
}

// transactional returns the store as transactions see it.
func (db *DB) transactional() stores.Store {
	if db.sharded() {
		return scanless{db.store}
	}
	return db.store
}

// scanless refuses scans, which no commit could check.
type scanless struct{ stores.Store }

func (scanless) Scan(context.Context, []stores.Range, func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return nil, errs.New(errs.ErrUnsupported, "the store is sharded, so a transaction cannot scan: run the query outside Update and View")
}

// refuseUnkept returns ErrUnsupported for a tag that a sharded store cannot keep.
func refuseUnkept(bindings []*Binding) error {
	refuse := func(b *Binding, field, what, instead string) error {
		return &errs.Error{Entity: b.name, Field: field, Err: errs.New(errs.ErrUnsupported, "the store is sharded, so it cannot keep %s: %s", what, instead)}
	}
	for _, b := range bindings {
		e := b.model.Entity
		names := &fit{model: b.model}
		if i := slices.IndexFunc(b.links, func(l *link) bool { return l.back != nil }); i >= 0 {
			return refuse(b, b.links[i].Name, "a backref", "hold the keys in a ref field, and join by that")
		}
		if i := slices.IndexFunc(e.Refs, func(r catalog.Ref) bool { return r.OnDelete != "" }); i >= 0 {
			return refuse(b, names.goName(e.Refs[i].Field), "ondelete", "remove the tag, since a join leaves out a target that is gone")
		}
		if len(e.Indexes) > 0 {
			return refuse(b, names.goName(e.Indexes[0].Fields...), "an index or a unique value", "remove the tag, or make the value the key of another entity")
		}
	}
	return nil
}

// entrywise commits an edit of the catalog one entry at a time, each if it is
// unchanged. It leaves out the markers, which no write could check. An edit only
// adds, so a run after a conflict finishes what the last one began.
type entrywise struct{ stores.Store }

func (s entrywise) Commit(ctx context.Context, b *stores.Batch) error {
	for i, check := range b.Checks {
		at := slices.IndexFunc(b.Writes, func(w stores.Write) bool { return w.Space == check.Space && bytes.Equal(w.Key, check.Key) })
		if at < 0 {
			continue
		}
		err := s.Store.Commit(ctx, &stores.Batch{Checks: b.Checks[i : i+1], Writes: b.Writes[at : at+1]})
		if _, lost := errors.AsType[*stores.CheckError](err); lost {
			return &stores.CheckError{Index: i}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// probes reports whether n's key is looked up outside the transaction. A generated
// one may be taken, and to read it would make it the transaction's one record.
func (s *saver) probes(n *node) bool { return n.generated && s.work.careful && s.work.db.sharded() }

// lookAhead learns what a commit of one key cannot check.
func (s *saver) lookAhead(ctx context.Context, n *node) error {
	switch {
	case !s.mustBeNew(n):
		return s.catchUp(ctx, n)
	case !s.probes(n):
		return nil
	}
	missing, err := s.work.tx.Missing(ctx, []stores.Key{{Space: n.fit.Name, Bytes: n.key}})
	if err != nil || missing[0] {
		return err
	}
	return n.binding.table.counter.abandon(ctx)
}

// catchUp stands in for the check of the catalog's generation. If the record
// that n replaces is from a later one, it gives n the fit for that, so that the
// fields which were added are kept.
func (s *saver) catchUp(ctx context.Context, n *node) error {
	f := n.fit
	e, found, err := s.work.tx.One(ctx, f.Name, n.key)
	if !found {
		return f.fail(n.key, err)
	}
	old, _ := f.sealer.Open(e.Key, e.Value) // the write deals with damage
	if old.Generation <= f.Generation {
		return nil
	}
	if n.binding.table.layout.Load().Generation < old.Generation {
		if _, err := s.work.db.load(ctx, f.Name); err != nil {
			return f.fail(n.key, err)
		}
	}
	n.fit, err = s.work.use(n.binding)
	if err != nil {
		return err
	}
	if n.fit.Generation < old.Generation {
		return f.fail(n.key, errs.New(errs.ErrSchema, "the record is newer than the catalog, and may have fields that a write would lose: "+
			"restore the catalog, or delete the record"))
	}
	return nil
}

// lookAgain is confirm with no transaction, and so with nothing to act in.
func (db *DB) lookAgain(ctx context.Context, keys []stores.Key, examine audit) ([]Finding, error) {
	var now []stores.Entry
	err := txn.Detached(db.store).Get(ctx, keys, func(_ int, e stores.Entry) error {
		now = append(now, e)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return examine(ctx, db.store, now)
}
