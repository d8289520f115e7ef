// Package restore is the restore command: it finds what kind of store a backup is, says what
// restoring it would change, and has package storecopy do that.
package restore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/fileurl"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/backup"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Job is one run of the command.
type Job struct {
	Env *cmdenv.Env
	// Backup is a path, or the URL of a file. Store is the destination's URL.
	Backup string
	Store  string
	// Yes allows replacing a store that has entities.
	Yes       bool
	DryRun    bool
	SkipTrial bool
}

// Run verifies the backup, prints the plan, and restores if that is allowed.
func (j Job) Run(ctx context.Context) error {
	source, err := locate(j.Backup, j.Store)
	if err != nil {
		return err
	}
	verified := false
	err = cmdenv.WithProgress("verifying the backup", func(p *terminal.Progress) error {
		return (&cmdenv.Env{Store: source}).WithExisting(ctx, cmdenv.Reading, func(store stores.Store) error {
			db := core.New(store)
			db.UseKeys(j.Env.Keys)
			return backup.Check(ctx, db, func(db *core.DB) error {
				verified = true
				return j.restoreFrom(ctx, db, p)
			})
		})
	})
	if err != nil && !verified {
		return fmt.Errorf("in the backup: %w\nnothing was restored", err)
	}
	return err
}

func (j Job) restoreFrom(ctx context.Context, from *core.DB, p *terminal.Progress) error {
	r := storecopy.Restore{SkipTrial: j.SkipTrial}
	r.From = from
	r.Overwrite = j.Yes
	r.Report = func(phase, entity string, done, total int) { p.Set(phase+" "+entity+":", done, total) }

	p.Set("reading the store", 0, 0)
	plan, err := j.plan(ctx, r)
	if err != nil {
		return err
	}
	unconfirmed := plan.Destructive && !j.Yes
	preview := j.DryRun || unconfirmed
	p.Aside(func() { err = j.printPlan(plan, preview) })
	if err != nil || j.DryRun {
		return err
	}
	if unconfirmed {
		return cmdenv.Unconfirmed("--yes")
	}
	err = cmdenv.WithDestination(ctx, j.Store, func(store stores.Store) error {
		r.To = core.New(store)
		return r.Run(ctx)
	})
	if err != nil {
		return err
	}
	p.Aside(func() { err = j.printResult(plan) })
	return err
}

// plan opens the store read-only, so that it creates none. An empty one stands for a missing file.
func (j Job) plan(ctx context.Context, r storecopy.Restore) (plan *storecopy.RestorePlan, _ error) {
	makePlan := func(store stores.Store) (err error) {
		r.To = core.New(store)
		plan, err = r.Plan(ctx)
		return err
	}
	err := cmdenv.WithURL(ctx, j.Store, cmdenv.Reading, makePlan)
	if err != nil && isNewFile(j.Store, err) {
		err = cmdenv.WithURL(ctx, "mem:", cmdenv.Writing, makePlan)
	}
	if errors.Is(err, errs.ErrCorrupt) {
		return nil, fmt.Errorf("in the store: %w\nit cannot be restored in place: "+
			"move it away, with any files beside it that begin with its name, and run this again; on a server, use a new namespace", err)
	}
	return plan, err
}

// isNewFile reports whether a store has failed to open because its file is missing or empty.
func isNewFile(url string, err error) bool {
	file, isFile := fileurl.Parse(url)
	if !isFile {
		return false
	}
	return errors.Is(err, fs.ErrNotExist) || isEmpty(file.Path)
}

// isEmpty reports whether a path is that of a file or a directory with nothing in it.
func isEmpty(path string) bool {
	if entries, err := os.ReadDir(path); err == nil {
		return len(entries) == 0
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}

// Abandon forgets a restore that was interrupted before it closed any entity.
func (j Job) Abandon(ctx context.Context) error {
	err := (&cmdenv.Env{Store: j.Store}).WithExisting(ctx, cmdenv.Writing, func(store stores.Store) error {
		db := core.New(store)
		restoring, err := storecopy.IsRestoring(ctx, db)
		if err != nil {
			return err
		}
		if !restoring {
			return errs.New(errs.ErrNotFound, "the store has no unfinished restore")
		}
		return storecopy.AbandonRestore(ctx, db)
	})
	if err != nil {
		return err
	}
	return cmdenv.Report(j.Env, map[string]bool{"abandoned": true}, "abandoned the restore")
}
