package engine

import (
	"bytes"
	"context"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/stores"
)

// target is an entity that a change makes records of. The model may be nil.
type target struct {
	entry *catalog.Entity
	model *schema.Model
}

// conversion makes the records of the targets from those of a frozen source.
type conversion struct {
	*Migrator
	// stages have the counters as far as records are made, committed or not.
	stages []stage
	fits   []*fit
	// referrers are the entities that hold the source's keys.
	referrers []string
	current   *converted
}

// converted is all that one record becomes.
type converted struct {
	from []byte
	made []staged
}

type staged struct {
	target      int
	key, sealed []byte
	stored
}

// convert fills the stages, checks their references, and installs the outcome.
func (m *Migrator) convert(ctx context.Context, o *outcome) error {
	job := m.journal.Job
	// The source is dropped afterwards, with any records that damage hides.
	if err := m.db.CheckIntegrity(ctx, []string{job.Source}); err != nil {
		return err
	}
	c, err := m.newConversion(ctx, job, o)
	if err != nil {
		return err
	}
	count, err := m.db.tally(ctx, m.report, converting, job.Source, job.Source)
	if err != nil {
		return err
	}
	if job.Converted > 0 {
		count(job.Converted)
	}
	sizes := newBatcher()
	err = pages(ctx, m.db.store, stores.Range{Space: job.Source, Resume: job.Cursor}, sizes, func(page []stores.Entry) error {
		err := c.page(ctx, o, page, sizes)
		if err == nil {
			count(len(page))
		}
		return err
	})
	for i := 0; err == nil && i < len(c.fits); i++ {
		err = c.checkRefs(ctx, i)
	}
	if err != nil {
		return err
	}
	return m.commit(ctx, func(w *work, j *journal) error { return j.Job.install(ctx, w.tx, catalog.NewEdit(w.tx), o) })
}

func (m *Migrator) newConversion(ctx context.Context, job *rebuild, o *outcome) (c *conversion, err error) {
	c = &conversion{Migrator: m, stages: slices.Clone(job.Stages)}
	for i, t := range o.targets {
		l, err := newLayout(t.entry.Renumbered(job.Stages[i].Base))
		if err != nil {
			return nil, errs.InRecord(t.entry.Name, nil, err)
		}
		c.fits = append(c.fits, looseFit(l, t.model))
	}
	c.referrers, err = job.referrers(ctx, m.db.store)
	return c, err
}

func (c *conversion) page(ctx context.Context, o *outcome, page []stores.Entry, sizes *batcher) error {
	results := make([]converted, len(page))
	for i, e := range page {
		results[i].from = e.Key
		c.current = &results[i]
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := o.convert(ctx, c, e); err != nil {
			return err
		}
	}
	_, err := commit(sizes, results, func(batch []converted) (size int, err error) {
		err = c.commit(ctx, func(w *work, j *journal) error {
			j.Job.Stages = slices.Clone(c.stages)
			j.Job.Cursor = batch[len(batch)-1].from
			j.Job.Converted = j.Job.Converted + len(batch)
			err := c.store(ctx, w, batch)
			size = w.size
			return err
		})
		return size, err
	})
	return err
}

// emit adds a record of a target to what the current one becomes.
func (c *conversion) emit(target int, rec record.Record, document []byte) error {
	f := c.fits[target]
	key, err := f.key.AppendTuple(nil, document)
	if err != nil {
		return err
	}
	if f.zeroKey.is(key) {
		return errs.New(errs.ErrInvalid, "it would become a record of %s whose key is zero: set the key, or tag it auto", f.Name)
	}
	if target == 0 && len(c.referrers) > 0 && !bytes.Equal(key, c.current.from) {
		return errs.New(errs.ErrInvalid, "its key would change, and %s refers to it by the old one: "+
			"first transform that entity to hold the new keys in a field without a ref tag", c.referrers[0])
	}
	if f.key.Type.Kind.Integer() {
		c.stages[target].Counter = f.counterAfter(c.stages[target].Counter, key)
	}
	rec.Generation = f.Generation
	s := staged{target: target, key: key, sealed: f.sealer.Append(nil, key, rec), stored: stored{document: bytes.Clone(document)}}
	s.expires, err = f.expiry(document)
	c.current.made = append(c.current.made, s)
	return err
}

func (c *conversion) store(ctx context.Context, w *work, batch []converted) error {
	var made []staged
	var keys []stores.Key
	for _, result := range batch {
		made = append(made, result.made...)
	}
	for i := 0; w.careful && i < len(made); i++ {
		keys = append(keys, stores.Key{Space: c.stages[made[i].target].Space, Bytes: made[i].key})
	}
	if err := w.prefetch(ctx, keys); err != nil {
		return err
	}
	x := indexer{work: w}
	for _, s := range made {
		f := c.fits[s.target]
		space := c.stages[s.target].Space
		if w.tx.Presume(space, s.key, false) {
			return f.fail(s.key, errs.New(errs.ErrExists, "two records would have this key"))
		}
		if err := x.update(f, s.key, stored{}, s.stored); err != nil {
			return f.fail(s.key, err)
		}
		w.tx.Put(space, s.key, s.sealed, s.expires)
		w.size += len(s.sealed)
	}
	return x.finish(ctx)
}

// checkRefs makes sure that a stage's enforced references have their targets,
// which are frozen or staged.
func (c *conversion) checkRefs(ctx context.Context, target int) error {
	check := recordAudit{fit: c.fits[target]}
	for _, ref := range check.fit.refs {
		if i := slices.IndexFunc(c.stages, func(s stage) bool { return s.Entity == ref.Entity }); i >= 0 {
			ref.Entity = c.stages[i].Space
		}
		if ref.OnDelete != "" {
			check.refs = append(check.refs, ref)
		}
	}
	if len(check.refs) == 0 {
		return nil
	}
	return pages(ctx, c.db.store, stores.Range{Space: c.stages[target].Space}, newBatcher(), func(page []stores.Entry) error {
		found, err := check.run(ctx, c.db.store, page)
		if err != nil || len(found) == 0 {
			return err
		}
		broken := found[0].Error
		broken.Err = errs.New(errs.ErrInvalid, "%v", broken.Err)
		return &broken
	})
}
