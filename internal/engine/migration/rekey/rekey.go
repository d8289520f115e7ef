// Package rekey moves encrypted records to the first of a DB's keys, beside readers and writers.
//
// The catalog entry first names that key as the one to write with. Commits check the entry, so
// from then on no record comes to be under another, and one pass over the records finds all that
// are. The other keys leave the entry only if it has not changed since that pass began.
package rekey

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/txn"
)

// maxPasses bounds how often an entity is read while others keep changing its entry.
const maxPasses = 5

// ErrNoKeys is the error for a DB without keys.
var ErrNoKeys = errs.New(errs.ErrInvalid, "there is no encryption key to move the records to")

var errUnsettled = errs.New(errs.ErrConflict, "other programs keep changing its schema or its key: "+
	"give all of them the same first key, and rekey again")

// All rekeys every encrypted entity, and returns how many records it rewrote, also with an
// error. The failure of one entity does not keep the others under their old keys.
func All(ctx context.Context, db *core.DB) (rewritten int, _ error) {
	if err := canRekey(ctx, db); err != nil {
		return 0, err
	}
	entries, err := catalog.All(ctx, db.Store)
	if err != nil {
		return 0, err
	}
	var failures error
	for _, e := range entries {
		if !e.Encrypted {
			continue
		}
		r := &rekeyer{db: db, name: e.Name}
		failures = errors.Join(failures, errs.InRecord(e.Name, nil, r.run(ctx)))
		rewritten += r.rewritten
		if ctx.Err() != nil {
			return rewritten, errors.Join(failures, ctx.Err())
		}
	}
	if failures != nil {
		return rewritten, failures
	}
	return rewritten, confirm(ctx, db)
}

// confirm finds what the passes cannot: an entity that has been created or has gone back to another
// key meanwhile, and one in clear that a migration or a copy is encrypting under a key of its own.
func confirm(ctx context.Context, db *core.DB) error {
	entries, err := catalog.All(ctx, db.Store)
	if err != nil {
		return err
	}
	first := db.Keys().IDs()[0]
	for _, e := range entries {
		if e.State != "" {
			return errs.InRecord(e.Name, nil, e.Writable())
		}
		if e.Crypt != nil && (len(e.Crypt.Keys) > 1 || e.Crypt.Write != first) {
			return errs.InRecord(e.Name, nil, errUnsettled)
		}
	}
	return nil
}

// GiveUp takes a lost key out of every entry, so that the records under other keys can be used
// again. It changes no record: those under the lost key open for whoever finds it.
func GiveUp(ctx context.Context, db *core.DB, lost crypt.KeyID) error {
	if err := canRekey(ctx, db); err != nil {
		return err
	}
	entries, err := catalog.All(ctx, db.Store)
	if err != nil {
		return err
	}
	var failures error
	for _, e := range entries {
		if !e.Encrypted {
			continue
		}
		r := &rekeyer{db: db, name: e.Name}
		err := r.editKeys(ctx, func(p *crypt.Params) (*crypt.Params, error) { return db.Keys().GiveUp(p, lost) })
		failures = errors.Join(failures, errs.InRecord(e.Name, nil, err))
	}
	return failures
}

func canRekey(ctx context.Context, db *core.DB) error {
	if err := db.CheckOpen(); err != nil {
		return err
	}
	tx, err := db.TxOf(ctx)
	if err != nil {
		return err
	}
	if tx != nil || db.SnapshotOf(ctx) != nil {
		return errs.New(errs.ErrInvalid, "Rekey commits as it goes, so it cannot be part of a transaction")
	}
	if db.Keys() == nil {
		return ErrNoKeys
	}
	if db.Keys().IsReadOnly() {
		return errs.New(errs.ErrInvalid, "Rekey writes, and the store was opened read-only")
	}
	return nil
}

// rekeyer works on one entity.
type rekeyer struct {
	db        *core.DB
	name      string
	rewritten int
}

func (r *rekeyer) run(ctx context.Context) error {
	// A record that damage hides would lose its key.
	if err := integrity.CheckPages(ctx, r.db, []string{r.name}); err != nil {
		return err
	}
	for range maxPasses {
		done, err := r.pass(ctx)
		if done || err != nil {
			return err
		}
	}
	return errUnsettled
}

// pass returns false if there may still be a record under another key.
func (r *rekeyer) pass(ctx context.Context) (done bool, _ error) {
	e, err := r.setWriteKey(ctx)
	if err != nil {
		return false, err
	}
	if r.db.Sharded() { // whose writers rely on a lease, as readers do
		if err := r.db.Schemas.WaitForReaders(ctx); err != nil {
			return false, err
		}
	}
	before := r.rewritten
	err = r.rewriteRecords(ctx, e)
	if errors.Is(err, errKeyChanged) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if r.db.Sharded() && r.rewritten > before { // a slow writer may have committed behind the scan
		return false, nil
	}
	return r.removeOtherKeys(ctx, e.Generation)
}

// setWriteKey makes the DB's first key the one that all programs write with, and returns the entry.
func (r *rekeyer) setWriteKey(ctx context.Context) (*catalog.Entity, error) {
	if err := r.editKeys(ctx, r.db.Keys().Adopt); err != nil {
		return nil, err
	}
	return r.load(ctx, r.db.Store)
}

func (r *rekeyer) editKeys(ctx context.Context, edit func(*crypt.Params) (*crypt.Params, error)) error {
	return r.editEntry(ctx, func(e *catalog.Entity) (changed bool, err error) {
		before := e.Crypt
		e.Crypt, err = edit(before)
		return e.Crypt != before, err
	})
}

// removeOtherKeys returns false, and does nothing, if the entry is no longer of a generation.
func (r *rekeyer) removeOtherKeys(ctx context.Context, generation uint64) (done bool, _ error) {
	err := r.editEntry(ctx, func(e *catalog.Entity) (changed bool, _ error) {
		done = e.Generation == generation
		if !done || len(e.Crypt.Keys) == 1 {
			return false, nil
		}
		e.Crypt = e.Crypt.OnlyWriteKey()
		return true, nil
	})
	return done, err
}

func (r *rekeyer) editEntry(ctx context.Context, edit func(*catalog.Entity) (changed bool, _ error)) error {
	err := r.db.EditCatalog(ctx, func(tx *txn.Tx) error {
		e, err := r.load(ctx, tx)
		if err != nil {
			return err
		}
		changed, err := edit(e)
		if err != nil || !changed {
			return err
		}
		return catalog.Save(tx, e)
	})
	if err != nil {
		return err
	}
	return r.db.Schemas.Load(ctx, r.name)
}

// load refuses an entity that a migration or a copy has closed.
func (r *rekeyer) load(ctx context.Context, from txn.Reader) (*catalog.Entity, error) {
	loaded, err := catalog.Load(ctx, from, r.name)
	if err != nil {
		return nil, err
	}
	e := loaded[0]
	if !e.Encrypted {
		return nil, errs.New(errs.ErrSchema, "a migration has changed it meanwhile: rekey again")
	}
	return e, e.Writable()
}
