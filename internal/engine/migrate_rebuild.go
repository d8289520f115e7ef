package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// The phases of a rebuild. It converts records into spaces of its own, and can be
// abandoned until that is done. From then on it needs only the journal.
const (
	converting = "converting"
	abandoning = "abandoning"
	clearing   = "clearing"
	moving     = "moving"
	ending     = "ending"
)

// rebuild is one change to an entity, as the journal keeps it.
type rebuild struct {
	Op    string `json:"op"`
	Phase string `json:"phase"`
	// Plan is a digest of the entries to come.
	Plan   []byte `json:"plan"`
	Source string `json:"source"`
	// Clears says that the source's records go, and Read that it may have readers.
	Clears bool    `json:"clears,omitempty"`
	Read   bool    `json:"read,omitempty"`
	Stages []stage `json:"stages,omitempty"`
	// Held are the entities that are closed to writers.
	Held []string `json:"held"`
	// Fresh and Stale are the spaces of the indexes that come and that go.
	Fresh []string `json:"fresh,omitempty"`
	Stale []string `json:"stale,omitempty"`
	// Cursor is the last key done in the source, or in the stage that is Moved next.
	Cursor    []byte `json:"cursor,omitempty"`
	Moved     int    `json:"moved,omitempty"`
	Converted int    `json:"converted,omitempty"`
}

// stage is where an entity's new records wait, already sealed for their own space.
type stage struct {
	Entity string `json:"entity"`
	Space  string `json:"space"`
	// Its indexes have the numbers after Base, up to Last. The catalog counts them
	// as used only once the rebuild is installed or abandoned, so that nobody takes
	// them for those of dropped indexes.
	Base    int    `json:"base"`
	Last    int    `json:"last"`
	Counter uint64 `json:"counter,omitempty"`
}

// outcome is what a change makes of an entity.
type outcome struct {
	// targets are the entities that convert makes records of, the source's heir first.
	targets []target
	convert func(ctx context.Context, c *conversion, e stores.Entry) error
	// entry is what the source's becomes, unless it is a target.
	entry *catalog.Entity
	// renamed is where references to the source lead from now on, if elsewhere.
	renamed string
}

func (o *outcome) digest() []byte {
	h := sha256.New()
	for _, t := range o.targets {
		e := t.entry.Renumbered(0)
		e.Generation = 0
		e.Epoch = 0
		e.State = ""
		e.Referrers = nil
		e.Dropped = nil                  // it follows from the rest, and a journal's digest may lack it
		_ = json.NewEncoder(h).Encode(e) // install fails on an entry that cannot be encoded
	}
	return h.Sum(nil)
}

// planner makes an outcome from the source's entry, or returns nil if there is
// nothing to change.
type planner func(source *catalog.Entity) (*outcome, error)

// apply makes a change, or carries it on.
func (m *Migrator) apply(ctx context.Context, op string, s subject, plan planner) error {
	source := s.entity
	return m.once(ctx, op, func() error {
		o, err := m.resume(ctx, plan)
		if err == nil && o == nil {
			err = m.commit(ctx, func(w *work, j *journal) (err error) {
				if !m.trusting && !j.New {
					if err := s.mustExist(ctx, w.tx); err != nil {
						return err
					}
				}
				o, err = begin(ctx, w.tx, j, op, source, plan)
				return err
			})
		}
		switch job := m.journal.Job; {
		case err != nil:
			return err
		case job == nil || !job.Read:
			m.report("absent", source, 0, 0)
		}
		if job := m.journal.Job; job != nil && job.Phase == converting {
			err = m.convert(ctx, o)
		}
		if err != nil && (ctx.Err() != nil || !isRefusal(err)) {
			return err
		}
		return errors.Join(err, m.settle(ctx))
	})
}

// isRefusal reports whether another try would meet the same error.
func isRefusal(err error) bool {
	return slices.ContainsFunc([]error{errs.ErrInvalid, errs.ErrExists, errs.ErrSchema, errs.ErrTooLarge, errs.ErrCorrupt},
		func(kind error) bool { return errors.Is(err, kind) })
}

// resume returns the outcome of the conversion under way. It abandons one that
// was begun for other types.
func (m *Migrator) resume(ctx context.Context, plan planner) (*outcome, error) {
	job := m.journal.Job
	if job == nil {
		return nil, nil
	}
	source, err := catalog.Load(ctx, m.db.store, job.Source)
	if err != nil {
		return nil, err
	}
	if o, err := plan(source[0]); err == nil && o != nil && slices.Equal(o.digest(), job.Plan) {
		return o, nil
	}
	return nil, m.settle(ctx)
}

// begin journals a rebuild, and closes to writers all that it bears on.
func begin(ctx context.Context, tx *txn.Tx, j *journal, op, name string, plan planner) (*outcome, error) {
	loaded, err := catalog.Load(ctx, tx, name)
	if err != nil {
		return nil, err
	}
	source := loaded[0]
	if err := source.Writable(); err != nil { // what a copy has yet to bring must not pass for absent
		return nil, err
	}
	o, err := plan(source)
	if err != nil || o == nil {
		j.Done = append(j.Done, op)
		j.Idle = j.Idle + 1
		return nil, err
	}
	j.Job = &rebuild{
		Op: op, Phase: converting, Plan: o.digest(), Source: name, Read: source.Type != nil, Clears: o.entry == nil || o.entry.Type == nil,
		Held: slices.Concat([]string{name}, source.Referrers, source.Enforced()),
	}
	edit := catalog.NewEdit(tx)
	for i, t := range o.targets {
		if err := j.Job.addStage(ctx, tx, edit, t.entry, i == 0); err != nil {
			return nil, err
		}
	}
	if err := j.Job.hold(ctx, edit); err != nil {
		return nil, err
	}
	if len(o.targets) == 0 {
		return o, j.Job.install(ctx, tx, edit, o)
	}
	return o, edit.Write()
}

func (r *rebuild) addStage(ctx context.Context, tx *txn.Tx, edit *catalog.Edit, next *catalog.Entity, heir bool) error {
	was, err := edit.Change(ctx, next.Name)
	if err == nil && next.Name != r.Source {
		err = mustBeEmpty(ctx, tx, next.Name, "the store has records of it already: drop it first, or choose another name")
	}
	if err != nil {
		return err
	}
	next = next.Renumbered(was.LastIndex)
	s := stage{Entity: next.Name, Space: next.Name + "$" + rand.Text(), Base: was.LastIndex, Last: next.LastIndex}
	s.Counter, err = readCounter(ctx, tx, next.Name)
	if err == nil && heir {
		var inherited uint64
		inherited, err = readCounter(ctx, tx, r.Source)
		s.Counter = max(s.Counter, inherited)
	}
	r.Stages, r.Fresh, r.Read = append(r.Stages, s), append(r.Fresh, next.IndexSpaces()...), r.Read || was.Type != nil
	r.Held = slices.Concat(r.Held, []string{next.Name}, next.Enforced(), was.Referrers)
	return err
}

func (r *rebuild) hold(ctx context.Context, edit *catalog.Edit) error {
	slices.Sort(r.Held)
	r.Held = slices.Compact(r.Held)
	for _, name := range r.Held {
		e, err := edit.Change(ctx, name)
		if err == nil {
			err = e.Writable()
		}
		if err != nil {
			return err
		}
		e.State = catalog.Frozen
	}
	return nil
}

// install puts the new entries in the catalog. There is no way back from there.
func (r *rebuild) install(ctx context.Context, tx *txn.Tx, edit *catalog.Edit, o *outcome) error {
	var entries []*catalog.Entity
	if o.entry != nil {
		entries = append(entries, o.entry)
	}
	for i, s := range r.Stages {
		entries = append(entries, o.targets[i].entry.Renumbered(s.Base))
		if err := raiseCounter(ctx, tx, s.Entity, s.Counter); err != nil {
			return err
		}
	}
	for _, next := range entries {
		if err := r.replace(ctx, edit, next); err != nil {
			return err
		}
	}
	if o.renamed != "" {
		if err := r.repoint(ctx, tx, edit, o.renamed); err != nil {
			return err
		}
	}
	r.Phase = clearing
	r.Cursor = nil
	return edit.Save(ctx)
}

func (r *rebuild) replace(ctx context.Context, edit *catalog.Edit, next *catalog.Entity) error {
	was, err := edit.Change(ctx, next.Name)
	if err != nil {
		return err
	}
	kept := next.IndexSpaces()
	r.Stale = append(r.Stale, slices.DeleteFunc(was.IndexSpaces(), func(space string) bool { return slices.Contains(kept, space) })...)
	if !r.Clears {
		return edit.Replace(ctx, next, catalog.Frozen)
	}
	return edit.Replace(ctx, next, catalog.Replacing)
}

// referrers names the other entities that have a reference to the source,
// enforced or not.
func (r *rebuild) referrers(ctx context.Context, from txn.Reader) (names []string, err error) {
	all, err := catalog.All(ctx, from)
	for _, e := range all {
		if e.Name != r.Source && slices.ContainsFunc(e.Refs, func(ref catalog.Ref) bool { return ref.Entity == r.Source }) {
			names = append(names, e.Name)
		}
	}
	return names, err
}

func (r *rebuild) repoint(ctx context.Context, tx *txn.Tx, edit *catalog.Edit, to string) error {
	names, err := r.referrers(ctx, tx)
	for i := 0; err == nil && i < len(names); i++ {
		var e *catalog.Entity
		e, err = edit.Change(ctx, names[i])
		if err == nil {
			next, _ := e.Repointed(r.Source, to)
			err = edit.Replace(ctx, next, e.State)
		}
	}
	return err
}
