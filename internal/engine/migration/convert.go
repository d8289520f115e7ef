package migration

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/batch"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/stores"
)

// conversion is the first phase of a job. It makes the records of the targets from
// those of the frozen source, and writes them to the stages.
type conversion struct {
	run    *run
	change *change
	// stages, schemas and handles have one element for each target. The stages' counters
	// cover all the records that were made, committed or not.
	stages  []stage
	schemas []*entity.Schema
	handles []*core.Handle
	// referrers are the entities that hold the source's keys.
	referrers []string
	sizer     *batch.Sizer

	// source is the place among the job's sources of the one that is being converted.
	source int
	// current is the record that is being converted.
	current *converted
	// copies holds the bytes of the current page's new records.
	copies mem.Slab
}

// converted is all that one record of the source becomes. It is committed whole.
type converted struct {
	sourceKey []byte
	mutations []*core.Mutation
}

var errDuplicateKey = errs.New(errs.ErrExists, "two records would have this key")

// uncheckedSchema can read and write an entry's records by a model, which may be nil,
// and whose tags may not be the entry's.
func uncheckedSchema(keys *crypt.Keyring, e *catalog.Entity, model *schema.Model) (*entity.Schema, error) {
	l, err := entity.NewLayoutWithKeys(e, keys)
	if err != nil {
		return nil, errs.InRecord(e.Name, nil, err)
	}
	if l.Locked != nil {
		return nil, errs.InRecord(e.Name, nil, l.Locked)
	}
	return entity.Unchecked(l, model), nil
}

// convert fills the stages, checks their references, and installs the change.
func (r *run) convert(ctx context.Context, planned *change) error {
	job := r.journal.Job
	// The source is deleted afterwards, with any records that damage hides.
	if err := integrity.CheckPages(ctx, r.db, job.sources()); err != nil {
		return err
	}
	c, err := r.newConversion(ctx, job, planned)
	if err != nil {
		return err
	}
	sources := job.sources()
	for c.source = job.SourcesConverted; c.source < len(sources); c.source++ {
		if err := c.fillStages(ctx, job, sources[c.source]); err != nil {
			return err
		}
	}
	for _, s := range c.schemas {
		if err := c.checkRefs(ctx, job, s); err != nil {
			return err
		}
	}
	return r.commit(ctx, func(tx *core.Tx, j *journal) error {
		return j.Job.install(ctx, tx.Tx, catalog.NewEdit(tx.Tx), planned)
	})
}

func (r *run) newConversion(ctx context.Context, job *job, planned *change) (*conversion, error) {
	c := &conversion{run: r, change: planned, stages: slices.Clone(job.Stages), sizer: batch.NewSizer()}
	for i, t := range planned.targets {
		s, err := uncheckedSchema(r.db.Keys(), job.Stages[i].entry(t), t.model)
		if err != nil {
			return nil, err
		}
		s.Space = job.Stages[i].Space
		c.schemas = append(c.schemas, s)
		c.handles = append(c.handles, r.db.Schemas.Staged(s))
	}
	if planned.movesRefs {
		return c, nil
	}
	referrers, err := referrersOf(ctx, r.db.Store, job.Source)
	if err != nil {
		return nil, err
	}
	c.referrers = referrers
	return c, nil
}

// fillStages converts a source's records, from where the job had left off.
func (c *conversion) fillStages(ctx context.Context, job *job, source string) error {
	store := c.run.db.Store
	progress, err := c.run.report.Start(ctx, store, converting, source, source)
	if err != nil {
		return err
	}
	if job.RecordsConverted > 0 {
		progress.Add(job.RecordsConverted)
	}
	rest := stores.Range{Space: source}
	if c.source == job.SourcesConverted {
		rest.Resume = job.Cursor
	}
	return batch.Pages(ctx, store, rest, c.sizer, func(page []stores.Entry) error {
		if err := c.convertPage(ctx, page); err != nil {
			return err
		}
		progress.Add(len(page))
		return nil
	})
}

// convertPage converts outside any transaction, so that a conflict or a smaller batch
// does not call the application's function again.
func (c *conversion) convertPage(ctx context.Context, page []stores.Entry) error {
	c.copies = mem.Slab{}
	results := make([]converted, len(page))
	for i, e := range page {
		if err := ctx.Err(); err != nil {
			return err
		}
		c.current = &results[i]
		c.current.sourceKey = e.Key
		if err := c.change.convert(ctx, c, e); err != nil {
			return err
		}
	}
	_, err := batch.Commit(c.sizer, results, func(part []converted) (int, error) { return c.commit(ctx, part) })
	if errors.Is(err, errDuplicateKey) && c.change.nameDuplicates != nil {
		return cmp.Or(c.change.nameDuplicates(ctx, c, results), err)
	}
	return err
}

// convertedKey returns the key of a converted document, and refuses a zero one.
func convertedKey(s *entity.Schema, document []byte) ([]byte, error) {
	key, err := s.KeyField.AppendTuple(nil, document)
	if err != nil {
		return nil, err
	}
	if s.ZeroKey.Is(key) {
		return nil, errs.New(errs.ErrInvalid, "it would become a record of %s whose key is zero: set the key, or tag it auto", s.Name)
	}
	return key, nil
}

// add adds a record of a target to what the current one becomes. It copies the bytes.
func (c *conversion) add(target int, rec record.Record, document []byte) error {
	s := c.schemas[target]
	key, err := convertedKey(s, document)
	if err != nil {
		return err
	}
	if target == successorTarget && len(c.referrers) > 0 && !bytes.Equal(key, c.current.sourceKey) {
		return errs.New(errs.ErrInvalid, "its key would change, and %s refers to it by the old one: "+
			"first transform that entity to hold the new keys in a field without a ref tag", c.referrers[0])
	}
	if s.KeyField.Type.Kind.Integer() {
		c.stages[target].Counter = autokey.CounterAfter(s.Layout, c.stages[target].Counter, key)
	}
	rec.Payload = c.copies.Clone(rec.Payload)
	c.current.mutations = append(c.current.mutations, &core.Mutation{
		Entity:  c.handles[target],
		Key:     key,
		Value:   core.Encoded(&entity.Record{Record: rec, Document: c.copies.Clone(document)}),
		Expect:  core.NoRecord,
		Version: core.KeepVersion,
	})
	return nil
}

// commit writes records to the stages, together with the cursor that passes them.
func (c *conversion) commit(ctx context.Context, results []converted) (size int, _ error) {
	mutations := make([]*core.Mutation, 0, len(results))
	for _, result := range results {
		mutations = append(mutations, result.mutations...)
	}
	err := c.run.commit(ctx, func(tx *core.Tx, j *journal) error {
		j.Job.Stages = slices.Clone(c.stages)
		j.Job.SourcesConverted = c.source
		j.Job.Cursor = results[len(results)-1].sourceKey
		j.Job.RecordsConverted += len(results)
		err := tx.WriteOnce(ctx, func(w *core.Writer) error {
			w.KeyTaken = errDuplicateKey
			w.SkipRefs = true // a target may not be staged yet, so checkRefs does this at the end
			return w.Apply(ctx, mutations...)
		})
		size = tx.Bytes
		return err
	})
	return size, err
}

// checkRefs makes sure that the enforced references of a stage's records have their
// targets, which are frozen or staged.
func (c *conversion) checkRefs(ctx context.Context, job *job, s *entity.Schema) error {
	var refs []entity.Reference
	for _, ref := range s.References {
		if !ref.Enforced() {
			continue
		}
		if staged := job.stageOf(ref.Entity); staged != nil {
			ref.Entity = staged.Space
		}
		refs = append(refs, ref)
	}
	if len(refs) == 0 || c.change.movesRefs { // a reference that moves with its key leads where it did
		return nil
	}
	db := c.run.db
	return batch.Pages(ctx, db.Store, stores.Range{Space: s.Space}, batch.NewSizer(), func(page []stores.Entry) error {
		findings, err := integrity.CheckRefs(ctx, db, s, refs, page)
		if err != nil || len(findings) == 0 {
			return err
		}
		broken := findings[0].Error
		broken.Err = errs.New(errs.ErrConstraint, "%v", broken.Err)
		return &broken
	})
}
