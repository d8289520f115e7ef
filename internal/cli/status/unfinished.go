package status

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
)

// Work is a migration, a copy, a restore, an import or an index build that has begun and
// not ended. Its process may be alive or not.
type Work struct {
	Kind string `json:"kind"`
	// Entities is empty for a migration that holds none closed, which may have changed any.
	Entities []string `json:"entities,omitempty"`
	Index    string   `json:"index,omitempty"`
	// Message says what is unfinished, and what to do.
	Message string `json:"message"`
}

// Concerns reports whether the work may have to do with an entity.
func (w Work) Concerns(entity string) bool {
	return len(w.Entities) == 0 || slices.Contains(w.Entities, entity)
}

// closes reports whether the work keeps others out of an entity.
func (w Work) closes(entity string) bool {
	return (w.Kind == "migration" || w.Kind == "copy" || w.Kind == "restore") && slices.Contains(w.Entities, entity)
}

// Unfinished lists all that the store has. If the state of an import is damaged, it
// returns the rest beside the error.
func Unfinished(ctx context.Context, db *core.DB) ([]Work, error) {
	entities, err := catalog.All(ctx, db.Store)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entities, func(a, b *catalog.Entity) int { return strings.Compare(a.Name, b.Name) })
	step, err := migration.UnfinishedStep(ctx, db)
	if err != nil {
		return nil, err
	}
	restoring, err := storecopy.IsRestoring(ctx, db)
	if err != nil {
		return nil, err
	}
	copies := unfinishedCopy(entities)
	if restoring {
		copies = unfinishedRestore(entities)
	}
	imports, err := UnfinishedImports(ctx, db)
	return slices.Concat(unfinishedMigration(step, entities), copies, imports, unfinishedIndexes(entities)), err
}

func inState(entities []*catalog.Entity, states ...catalog.State) (names []string) {
	for _, e := range entities {
		if slices.Contains(states, e.State) {
			names = append(names, e.Name)
		}
	}
	return names
}

func unfinishedMigration(step string, entities []*catalog.Entity) []Work {
	closed := inState(entities, catalog.Frozen, catalog.Replacing)
	if step == "" && len(closed) == 0 {
		return nil
	}
	message := "a migration has not finished"
	if step != "" {
		message = fmt.Sprintf("the migration step %q has not finished", step)
	}
	if len(closed) > 0 {
		message += ", and keeps writers out of " + strings.Join(closed, ", ")
	}
	message += ": unless it is running, run the program that has the step again"
	return []Work{{Kind: "migration", Entities: closed, Message: message}}
}

func unfinishedCopy(entities []*catalog.Entity) []Work {
	closed := inState(entities, catalog.Copying)
	if len(closed) == 0 {
		return nil
	}
	message := fmt.Sprintf("a copy into %s has not finished: unless it is running, copy again", strings.Join(closed, ", "))
	return []Work{{Kind: "copy", Entities: closed, Message: message}}
}

func unfinishedRestore(entities []*catalog.Entity) []Work {
	closed := inState(entities, catalog.Copying)
	message := "a restore has not finished, and keeps no program out: unless it is running, run it again, " +
		"or keep the store as it is with restore --abandon"
	if len(closed) > 0 {
		message = fmt.Sprintf("a restore has not finished, and keeps programs out of %s: unless it is running, run it again",
			strings.Join(closed, ", "))
	}
	return []Work{{Kind: "restore", Entities: closed, Message: message}}
}

// UnfinishedImports is the part of [Unfinished] that is about imports.
func UnfinishedImports(ctx context.Context, db *core.DB) (all []Work, err error) {
	imports, err := untyped.Imports(ctx, db)
	for _, s := range imports {
		message := s.String() + ": unless it is running, run it again, or keep what it wrote with import --abandon"
		all = append(all, Work{Kind: "import", Entities: s.Names(), Message: message})
	}
	return all, err
}

func unfinishedIndexes(entities []*catalog.Entity) (all []Work) {
	for _, e := range entities {
		for _, x := range e.Indexes {
			if !x.Building {
				continue
			}
			index := x.Name()
			message := fmt.Sprintf("the index %s of %s is not built yet: unless it is running, start the program that declares it",
				index, e.Name)
			all = append(all, Work{Kind: "index", Entities: []string{e.Name}, Index: index, Message: message})
		}
	}
	return all
}

// PrintUnfinished prints a line for each piece of work.
func PrintUnfinished(to io.Writer, all []Work) error {
	for _, w := range all {
		if _, err := fmt.Fprintln(to, "unfinished:", terminal.Escape(w.Message, "")); err != nil {
			return err
		}
	}
	return nil
}

// WithoutClosed drops from Verify's joined errors those that only say again that
// unfinished work has closed an entity.
func WithoutClosed(err error, unfinished []Work) error {
	at, placed := err.(*errs.Error) //nolint:errorlint // AsType would find the first of a join
	if placed && errors.Is(at, errs.ErrSchema) && slices.ContainsFunc(unfinished, func(w Work) bool { return w.closes(at.Entity) }) {
		return nil
	}
	joined, several := err.(interface{ Unwrap() []error })
	if !several || !errors.Is(err, errs.ErrSchema) {
		return err
	}
	var kept []error
	for _, part := range joined.Unwrap() {
		kept = append(kept, WithoutClosed(part, unfinished))
	}
	return errors.Join(kept...)
}
