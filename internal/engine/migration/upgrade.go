package migration

import (
	"bytes"
	"context"
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/migration/oldforms"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// An upgrade converts fields from their old forms, or encrypts entities. It is a job that
// belongs to no step, and in which each target is made from its own records.

// upgradeHelper is an upgrade's name in the journal, so it must not change.
const upgradeHelper = "convert old forms"

func (j *job) isUpgrade() bool { return j != nil && j.Helper == upgradeHelper }

// upgrade converts the old forms that the models find, and ends an upgrade that was
// interrupted. The caller holds the lock on migrations.
func upgrade(ctx context.Context, db *core.DB, models []*schema.Model) error {
	plan := func(ctx context.Context, r txn.Reader) (*change, error) {
		return planUpgrade(ctx, r, db.Keys(), models)
	}
	keep := func(ctx context.Context) (bool, error) { return mustKeepOldForms(ctx, db, models) }
	abandoned, err := runUpgrade(ctx, db, plan, keep)
	if abandoned {
		return fmt.Errorf("converting fields from their old forms: %w "+
			"(nothing was changed: register with mapper.KeepOldForms to use the records as they are, and to mend them)", err)
	}
	return err
}

// upgradePlan returns the change to make, or nil if there is nothing to convert.
type upgradePlan func(context.Context, txn.Reader) (*change, error)

// runUpgrade resumes the journal's job if that is the plan's. Otherwise it ends that job, and starts
// the plan's, unless putOff, which may be nil, says not to. It reports whether the records made it fail.
func runUpgrade(ctx context.Context, db *core.DB, plan upgradePlan, putOff func(context.Context) (bool, error)) (abandoned bool, _ error) {
	m := &Migrator{run: &run{db: db, report: func(string, string, int, int) {}}}
	if err := m.takeJournal(ctx, false); err != nil {
		return false, err
	}
	if m.journal.Step != "" {
		return false, nil
	}
	c, err := plan(ctx, db.Store)
	if job := m.journal.Job; job != nil && (err != nil || c == nil || job.Phase != converting || !bytes.Equal(c.digest(), job.Digest)) {
		if err := m.finishOrAbandonJob(ctx); err != nil {
			return false, err
		}
	}
	if m.journal.Job == nil && putOff != nil {
		if later, err := putOff(ctx); later || err != nil {
			return false, err
		}
	}
	if m.journal.Job == nil {
		if c, err = m.startUpgrade(ctx, plan); err != nil {
			return false, err
		}
	}
	err = m.runJob(ctx, c)
	return m.journal.Job == nil && isPermanent(err), err
}

// startUpgrade plans an upgrade, and puts its job in the journal. It returns nil if there is nothing to convert.
func (r *run) startUpgrade(ctx context.Context, plan upgradePlan) (c *change, err error) {
	err = r.commit(ctx, func(tx *core.Tx, j *journal) error {
		c, err = plan(ctx, tx.Tx)
		if err != nil || c == nil {
			return err
		}
		j.Job = newJob(upgradeHelper, c.targets[0].entry, c)
		for _, t := range c.targets[1:] {
			j.Job.MoreSources = append(j.Job.MoreSources, t.entry.Name)
		}
		return j.Job.begin(ctx, tx, c)
	})
	return c, err
}

// planUpgrade returns nil if there is nothing to convert.
func planUpgrade(ctx context.Context, r txn.Reader, keys *crypt.Keyring, models []*schema.Model) (*change, error) {
	upgraders, err := planUpgraders(ctx, r, keys, models)
	if err != nil || len(upgraders) == 0 {
		return nil, err
	}
	c := &change{movesRefs: true}
	for _, u := range upgraders {
		c.targets = append(c.targets, target{entry: u.Next, model: u.Model})
	}
	c.convert = func(_ context.Context, c *conversion, e stores.Entry) error { return upgraders[c.source].convert(c, e) }
	c.nameDuplicates = func(ctx context.Context, c *conversion, page []converted) error {
		return upgraders[c.source].nameDuplicates(ctx, c, page)
	}
	return c, nil
}

// planUpgraders returns an upgrader for each entity that is to be converted.
func planUpgraders(ctx context.Context, r txn.Reader, keys *crypt.Keyring, models []*schema.Model) ([]*upgrader, error) {
	all, err := catalog.All(ctx, r)
	if err != nil {
		return nil, err
	}
	planned, err := oldforms.Plan(all, models)
	if err != nil {
		return nil, err
	}
	var upgraders []*upgrader
	for i, e := range planned {
		s, err := uncheckedSchema(keys, e.Stored, nil)
		if err != nil {
			return nil, err
		}
		upgraders = append(upgraders, &upgrader{Entity: e, target: i, opener: entity.Opener{Schema: s}})
	}
	return upgraders, nil
}

// upgrader converts the records of one entity. Each stays in its codec.
type upgrader struct {
	*oldforms.Entity
	target int
	opener entity.Opener
}

func (u *upgrader) convert(c *conversion, e stores.Entry) error {
	rec, document, err := u.rewrite(c.schemas[u.target], e)
	if err != nil {
		return u.fail(e.Key, err)
	}
	if err := c.add(u.target, rec, document); err != nil {
		return u.fail(e.Key, err)
	}
	return nil
}

func (u *upgrader) rewrite(to *entity.Schema, e stores.Entry) (_ record.Record, document []byte, err error) {
	if err := u.opener.Open(e.Key, e.Value); err != nil {
		return record.Record{}, nil, err
	}
	rec := u.opener.Record
	if !record.BuiltIn(rec.Codec) { // a plugin has its own forms, so only the key and the indexes change
		document, err = to.Converter.Doc(new([]byte), rec)
		return rec, document, err
	}
	if document, err = u.opener.Doc(); err != nil {
		return record.Record{}, nil, err
	}
	if document, err = u.Append(nil, u.Stored.Type, document); err != nil {
		return record.Record{}, nil, err
	}
	rec, err = to.Converter.Rewrite(rec, document)
	return rec, document, err
}

// nameDuplicates reads the records again, to find two that would get the same key as one of a page.
func (u *upgrader) nameDuplicates(ctx context.Context, c *conversion, suspects []converted) error {
	to := c.schemas[u.target]
	firstWith := map[string][]byte{} // old keys, by the new ones
	for _, suspect := range suspects {
		firstWith[string(suspect.mutations[0].Key)] = nil
	}
	return batch.Pages(ctx, c.run.db.Store, stores.Range{Space: to.Name}, batch.NewSizer(), func(page []stores.Entry) error {
		for _, e := range page {
			_, document, err := u.rewrite(to, e)
			if err != nil {
				return u.fail(e.Key, err)
			}
			key, err := to.KeyField.AppendTuple(nil, document)
			if err != nil {
				return u.fail(e.Key, err)
			}
			first, suspected := firstWith[string(key)]
			if first != nil {
				err := errs.New(errs.ErrExists, "its key would equal that of %s %s", to.Name, errs.Brief(u.keyValue(first)))
				return u.fail(e.Key, errs.InField(to.Key, err))
			}
			if suspected {
				firstWith[string(key)] = bytes.Clone(e.Key)
			}
		}
		return nil
	})
}

// fail places an error in the record with an old key.
func (u *upgrader) fail(key []byte, err error) error {
	if !isPermanent(err) { // the same value would fail again
		err = errs.New(errs.ErrInvalid, "%w", err)
	}
	return errs.InRecord(u.Stored.Name, u.keyValue(key), err)
}

// keyValue returns an old key for an error. One in a binary form is shown in its current form, which is readable.
func (u *upgrader) keyValue(key []byte) any {
	t := u.Stored.FieldType(u.Stored.Key)
	if !t.Contains(func(t *shape.Type) bool { return t.Old != nil && t.Kind == shape.Binary }) {
		return entity.PlainKey(key)
	}
	value, _, err := doc.FromTuple(nil, t, key)
	if err != nil {
		return entity.PlainKey(key)
	}
	if value, err = u.Append(nil, t, value); err != nil {
		return entity.PlainKey(key)
	}
	readable, _, err := msgp.ReadIntfBytes(value)
	if err != nil {
		return entity.PlainKey(key)
	}
	return readable
}
