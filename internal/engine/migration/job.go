package migration

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
	"github.com/kvmap/kvmap/internal/txn"
)

// The phases of a job, as the journal and the reports of progress have them.
const (
	converting = "converting"
	abandoning = "abandoning"
	clearing   = "clearing"
	moving     = "moving"
	ending     = "ending"
	// absent is only reported, for a helper that finds nothing to change.
	absent = "absent"
)

// job is the progress of one change, as the journal keeps it. Its methods are the edits
// of the catalog that begin it, install it and end it.
type job struct {
	// Helper is what the journal's Done gets when the job has ended.
	Helper string `json:"op"`
	Phase  string `json:"phase"`
	// Digest is that of the change.
	Digest []byte `json:"plan"`
	Source string `json:"source"`
	// MoreSources are converted after Source, each into a stage of its own. SourcesConverted
	// counts the sources that are done.
	MoreSources      []string `json:"more,omitempty"`
	SourcesConverted int      `json:"sourcesDone,omitempty"`
	// Clears says that the source's records are deleted.
	Clears bool `json:"clears,omitempty"`
	// HasReaders says that programs may have cached an entry which the job replaces.
	HasReaders bool `json:"read,omitempty"`
	// Stages has one for each target of the change.
	Stages []stage `json:"stages,omitempty"`
	// Frozen are the entities that are closed to writers.
	Frozen []string `json:"held"`
	// NewIndexes and OldIndexes are the spaces of the indexes that come and that go.
	NewIndexes []string `json:"fresh,omitempty"`
	OldIndexes []string `json:"stale,omitempty"`
	// OldLogs are the spaces of the change logs that the job ends.
	OldLogs []string `json:"logs,omitempty"`
	// Cursor is the last key done: in the source, or later in the stage that is being moved.
	Cursor           []byte `json:"cursor,omitempty"`
	StagesMoved      int    `json:"moved,omitempty"`
	RecordsConverted int    `json:"converted,omitempty"`
}

// stage is where a target's new records wait, already sealed for the entity's own space.
type stage struct {
	Entity string `json:"entity"`
	Space  string `json:"space"`
	// The target's indexes have the numbers after IndexBase, up to LastIndex. The catalog
	// counts them as used only once the job is installed or abandoned, so that nobody
	// takes them for those of dropped indexes.
	IndexBase int `json:"base"`
	LastIndex int `json:"last"`
	// Counter is what the entity's counter of auto keys will be raised to.
	Counter uint64 `json:"counter,omitempty"`
	// Crypt is what an encrypted target is sealed with. It is random, so a later run cannot plan it again.
	Crypt *crypt.Params `json:"crypt,omitempty"`
}

// entry returns the catalog entry that the stage's records are made for.
func (s stage) entry(t target) *catalog.Entity {
	e := t.entry.Renumbered(s.IndexBase)
	e.Crypt = s.Crypt
	return e
}

func newJob(helper string, source *catalog.Entity, c *change) *job {
	return &job{
		Helper:     helper,
		Phase:      converting,
		Digest:     c.digest(),
		Source:     source.Name,
		Clears:     c.sourceEntry == nil || c.sourceEntry.Type == nil,
		HasReaders: source.Type != nil,
		Frozen:     slices.Concat([]string{source.Name}, source.Referrers, source.EnforcedTargets()),
	}
}

func (j *job) sources() []string { return append([]string{j.Source}, j.MoreSources...) }

// stageOf returns nil for an entity that is no target.
func (j *job) stageOf(name string) *stage {
	i := slices.IndexFunc(j.Stages, func(s stage) bool { return s.Entity == name })
	if i < 0 {
		return nil
	}
	return &j.Stages[i]
}

// begin closes to writers the source, the targets, and all that an enforced reference
// ties to them. A change with nothing to convert is installed at once.
func (j *job) begin(ctx context.Context, tx *core.Tx, c *change) error {
	edit := catalog.NewEdit(tx.Tx)
	for _, t := range c.targets {
		if err := j.addStage(ctx, tx, edit, t.entry); err != nil {
			return err
		}
	}
	if err := j.freeze(ctx, edit); err != nil {
		return err
	}
	if len(c.targets) == 0 {
		return j.install(ctx, tx.Tx, edit, c)
	}
	return edit.Write()
}

func (j *job) addStage(ctx context.Context, tx *core.Tx, edit *catalog.Edit, next *catalog.Entity) error {
	current, err := edit.Change(ctx, next.Name)
	if err != nil {
		return err
	}
	if !slices.Contains(j.sources(), next.Name) {
		err := spaces.RequireEmpty(ctx, tx.Tx, next.Name, "the store has records of it already: drop it first, or choose another name")
		if err != nil {
			return err
		}
	}
	counter, err := autokey.Read(ctx, tx.Tx, next.Name)
	if err != nil {
		return err
	}
	if len(j.Stages) == successorTarget {
		inherited, err := autokey.Read(ctx, tx.Tx, j.Source)
		if err != nil {
			return err
		}
		counter = max(counter, inherited)
	}

	next = next.Renumbered(current.LastIndex)
	if next.Encrypted && next.Crypt == nil {
		if next.Crypt, err = tx.DB().Keys().Adopt(nil); err != nil {
			return errs.InRecord(next.Name, nil, err)
		}
	}
	j.Stages = append(j.Stages, stage{
		Entity:    next.Name,
		Space:     next.Name + "$" + rand.Text(),
		IndexBase: current.LastIndex,
		LastIndex: next.LastIndex,
		Counter:   counter,
		Crypt:     next.Crypt,
	})
	j.NewIndexes = append(j.NewIndexes, next.IndexSpaces()...)
	j.HasReaders = j.HasReaders || current.Type != nil
	j.Frozen = slices.Concat(j.Frozen, []string{next.Name}, next.EnforcedTargets(), current.Referrers)
	return nil
}

func (j *job) freeze(ctx context.Context, edit *catalog.Edit) error {
	slices.Sort(j.Frozen)
	j.Frozen = slices.Compact(j.Frozen)
	for _, name := range j.Frozen {
		e, err := edit.Change(ctx, name)
		if err != nil {
			return err
		}
		if err := e.Writable(); err != nil {
			return err
		}
		e.State = catalog.Frozen
	}
	return nil
}

// install puts the new entries in the catalog. After its commit the job cannot be abandoned.
func (j *job) install(ctx context.Context, tx *txn.Tx, edit *catalog.Edit, c *change) error {
	var entries []*catalog.Entity
	if c.sourceEntry != nil {
		entries = append(entries, c.sourceEntry)
	}
	for i, s := range j.Stages {
		entries = append(entries, s.entry(c.targets[i]))
		if _, err := autokey.Raise(ctx, tx, s.Entity, s.Counter); err != nil {
			return err
		}
	}
	for _, next := range entries {
		if err := j.replaceEntry(ctx, edit, next); err != nil {
			return err
		}
	}
	if c.newName != "" {
		if err := j.redirectRefs(ctx, tx, edit, c.newName); err != nil {
			return err
		}
	}
	j.Phase = clearing
	j.Cursor = nil
	return edit.Save(ctx)
}

func (j *job) replaceEntry(ctx context.Context, edit *catalog.Edit, next *catalog.Entity) error {
	current, err := edit.Change(ctx, next.Name)
	if err != nil {
		return err
	}
	kept := next.IndexSpaces()
	for _, space := range current.IndexSpaces() {
		if !slices.Contains(kept, space) {
			j.OldIndexes = append(j.OldIndexes, space)
		}
	}
	if j.Clears && current.Log != "" {
		j.OldLogs = append(j.OldLogs, current.LogSpace())
	}
	if j.Clears {
		return edit.Replace(ctx, next, catalog.Replacing)
	}
	return edit.Replace(ctx, next, catalog.Frozen)
}

// redirectRefs makes other entities' references to the source lead to its new name.
func (j *job) redirectRefs(ctx context.Context, tx *txn.Tx, edit *catalog.Edit, newName string) error {
	names, err := referrersOf(ctx, tx, j.Source)
	if err != nil {
		return err
	}
	for _, name := range names {
		e, err := edit.Change(ctx, name)
		if err != nil {
			return err
		}
		next, _ := e.WithRefsRetargeted(j.Source, newName)
		if err := edit.Replace(ctx, next, e.State); err != nil {
			return err
		}
	}
	return nil
}

// referrersOf names the other entities that have a reference to one, enforced or not.
func referrersOf(ctx context.Context, r txn.Reader, name string) ([]string, error) {
	all, err := catalog.All(ctx, r)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, e := range all {
		if e.Name != name && slices.ContainsFunc(e.Refs, func(ref catalog.Ref) bool { return ref.Entity == name }) {
			names = append(names, e.Name)
		}
	}
	return names, nil
}

// reopen opens the frozen entities, whether the job was installed or abandoned.
func (j *job) reopen(ctx context.Context, tx *txn.Tx) error {
	for _, space := range j.OldIndexes {
		tx.Delete(catalog.BuildSpace, catalog.Key(space))
	}
	edit := catalog.NewEdit(tx)
	for _, name := range j.Frozen {
		e, err := edit.Change(ctx, name)
		if err != nil {
			return err
		}
		e.State = ""
		if s := j.stageOf(name); s != nil {
			e.LastIndex = s.LastIndex
		}
	}
	return edit.Write()
}
