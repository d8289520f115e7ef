package join

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/gotype/deferred"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
)

// Attach loads the relations in with for records that were just read, and prepares
// their other lazy fields. Some records may be nil.
func (b *Binding) Attach(ctx context.Context, source txn.Reader, records []mem.Pointer, with Tree) error {
	jobs, err := b.appendJobs(nil, records, with)
	if err != nil || len(jobs) == 0 {
		return err
	}
	return loadLevels(ctx, "join", source, jobs)
}

// LoadMissing loads the relations on the tree's paths that the struct at p lacks, such
// as those that a write has found outdated.
func (t Tree) LoadMissing(ctx context.Context, tx *core.Tx, p mem.Pointer) (err error) {
	if len(t) == 0 {
		return nil
	}
	missing := map[*Branch][]mem.Pointer{}
	t.walk([]mem.Pointer{p}, func(branch *Branch, owner mem.Pointer, _ []mem.Pointer, set bool) {
		l := branch.Link
		nilMeansNone := l.IsBackref() && !l.Many && !l.Lazy
		if !set && !nilMeansNone {
			missing[branch] = append(missing[branch], owner)
			tx.OnDiscard(l.Snapshot(owner)) // the owner may outlive this run
		}
	})
	var jobs []*job
	for branch, owners := range missing {
		jobs, err = branch.appendJob(jobs, owners)
		if err != nil {
			return err
		}
	}
	return loadLevels(ctx, "join", tx.JoinSource(ctx), jobs)
}

// appendJobs appends a job for each relation in with, and postpones the lazy others.
func (b *Binding) appendJobs(jobs []*job, records []mem.Pointer, with Tree) (_ []*job, err error) {
	for _, l := range b.Links {
		if branch := with.find(l); branch != nil {
			jobs, err = branch.appendJob(jobs, l.OwnersIn(records))
		} else if l.Lazy {
			err = l.Postpone(l.OwnersIn(records))
		}
		if err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// appendJob appends the job that fills the branch's field in some owners.
func (b *Branch) appendJob(jobs []*job, owners []mem.Pointer) ([]*job, error) {
	if len(owners) == 0 {
		return jobs, nil
	}
	l := b.Link
	group, err := l.NewGroup(owners)
	if err != nil {
		return nil, err
	}
	fill := func(i int, found []mem.Pointer) {
		l.Fill(owners[i], found, deferred.Handle{Group: group, Index: int32(i), State: deferred.Loaded})
	}
	return append(jobs, &job{link: l, lookups: l.Members(group.Lookups), deliver: fill, next: b.Next}), nil
}

// loadLevels runs some jobs, and then those that follow from their records. Observers
// see each level as a call of op.
func loadLevels(ctx context.Context, op string, source txn.Reader, jobs []*job) (err error) {
	for len(jobs) > 0 {
		current := level{source: source, jobs: jobs}
		if err := current.loadObserved(ctx, op); err != nil {
			return errs.InRecord(jobs[0].link.Target.Name(), nil, err)
		}
		jobs = nil
		for _, j := range current.jobs {
			jobs, err = j.link.Target.appendJobs(jobs, j.found, j.next)
			if err != nil {
				return err
			}
		}
	}
	return nil
}
