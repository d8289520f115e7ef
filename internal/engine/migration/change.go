package migration

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/schema"
	"github.com/kvmap/kvmap/stores"
)

// change is what a helper makes of one entity, its source. It is not stored: each run
// of the step plans it again.
type change struct {
	// targets are the entities that get records, the source's successor first. A change
	// without targets converts nothing.
	targets []target
	// convert adds what one record of the source becomes to c.
	convert func(ctx context.Context, c *conversion, e stores.Entry) error
	// sourceEntry replaces the source's catalog entry. It is nil if the source is a target.
	sourceEntry *catalog.Entity
	// newName is set if the source is renamed, and references to it must follow.
	newName string
	// movesRefs says that keys may change, since the targets include all that refer to them.
	movesRefs bool
	// nameDuplicates, unless it is nil, returns the error for a page with a key that two records would get.
	nameDuplicates func(ctx context.Context, c *conversion, page []converted) error
}

// target is an entity that a change makes records of. The model may be nil.
type target struct {
	entry *catalog.Entity
	model *schema.Model
}

// The places of a change's targets.
const (
	successorTarget = 0
	childTarget     = 1
)

// planFunc makes a change from the source's entry, or returns nil if there is nothing to change.
type planFunc func(source *catalog.Entity) (*change, error)

func (c *change) rename(from, to string) {
	c.sourceEntry = &catalog.Entity{Name: from, Gone: "renamed it to " + to}
	c.newName = to
}

// digest tells whether staged records were made for the same targets. Journals hold
// it, so what goes into it must not change.
func (c *change) digest() []byte {
	hash := sha256.New()
	for _, t := range c.targets {
		e := t.entry.Renumbered(0)
		e.Generation = 0
		e.Epoch = 0
		e.Log = ""
		e.State = ""
		e.Referrers = nil
		e.Dropped = nil
		e.Crypt = nil
		_ = json.NewEncoder(hash).Encode(e) // install fails on an entry that cannot be encoded
	}
	return hash.Sum(nil)
}

// runChange is runHelper for a helper that changes the entity which it names.
func (m *Migrator) runChange(ctx context.Context, helper string, named subject, plan planFunc) error {
	return m.runHelper(ctx, helper, func() error {
		c, err := m.resumeJob(ctx, plan)
		if err != nil {
			return err
		}
		if c == nil {
			c, err = m.startJob(ctx, helper, named, plan)
			if err != nil {
				return err
			}
		}
		if job := m.journal.Job; job == nil || !job.HasReaders {
			m.report(absent, named.entity, 0, 0)
		}
		return m.runJob(ctx, c)
	})
}

// resumeJob returns the change of the conversion under way, or nil. It abandons one that
// was begun for other types.
func (m *Migrator) resumeJob(ctx context.Context, plan planFunc) (*change, error) {
	job := m.journal.Job
	if job == nil {
		return nil, nil
	}
	loaded, err := catalog.Load(ctx, m.db.Store, job.Source)
	if err != nil {
		return nil, err
	}
	c, err := plan(loaded[0])
	if err != nil || c == nil || !bytes.Equal(c.digest(), job.Digest) {
		return nil, m.finishOrAbandonJob(ctx) // startJob plans again, and reports the error
	}
	return c, nil
}

// startJob plans a change, and puts its job in the journal. If there is nothing to
// change, it notes the helper as done, and returns nil.
func (m *Migrator) startJob(ctx context.Context, helper string, named subject, plan planFunc) (*change, error) {
	var c *change
	err := m.commit(ctx, func(tx *core.Tx, j *journal) (err error) {
		if !m.skipsAbsent && !j.NewStore {
			if err := named.requireExists(ctx, tx.Tx); err != nil {
				return err
			}
		}
		loaded, err := catalog.Load(ctx, tx.Tx, named.entity)
		if err != nil {
			return err
		}
		source := loaded[0]
		if err := source.Writable(); err != nil { // what a copy has yet to bring must not count as absent
			return err
		}
		c, err = plan(source)
		if err != nil {
			return err
		}
		if c == nil {
			j.noteNoOp(helper)
			return nil
		}
		for _, t := range c.targets {
			if err := t.entry.CheckLogSupported(m.db.Capabilities); err != nil {
				return err
			}
		}
		j.Job = newJob(helper, source, c)
		return j.Job.begin(ctx, tx, c)
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// runJob takes the journal's job, if it has one, to its end. After an error that may
// pass, the job stays for the next run to resume.
func (m *Migrator) runJob(ctx context.Context, c *change) error {
	var err error
	if job := m.journal.Job; job != nil && job.Phase == converting {
		err = m.convert(ctx, c)
	}
	if err != nil && (ctx.Err() != nil || !isPermanent(err)) {
		return err
	}
	return errors.Join(err, m.finishOrAbandonJob(ctx))
}

// isPermanent reports whether another try would meet the same error.
func isPermanent(err error) bool {
	permanent := []error{errs.ErrInvalid, errs.ErrExists, errs.ErrSchema, errs.ErrTooLarge, errs.ErrCorrupt}
	return slices.ContainsFunc(permanent, func(kind error) bool { return errors.Is(err, kind) })
}
