package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
)

// problem is what verify prints of a finding.
type problem struct {
	Kind    string `json:"kind"`
	Entity  string `json:"entity"`
	Key     string `json:"key"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify",
		Short: "Check every checksum, index and reference",
		Long: `Check every checksum, index and reference, and list the problems.

A dangling reference is allowed, so it is listed and the exit code stays 0. A
migration, copy, import or index build that has not finished is listed with what
to do, and gives the exit code 7.`,
		Example: "  kvmap verify --store backup.db",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.verify(cmd.Context()) },
	}
}

func (a *app) verify(ctx context.Context) error {
	var problems []problem
	var verdict error
	err := a.withWatched(ctx, reading, func(db *core.DB, all untyped.Catalog) error {
		unfinished, unlisted := unfinishedWork(ctx, db)
		findings, err := integrity.Verify(ctx, db)
		problems = listProblems(all, unfinished, findings)
		verdict = judge(unfinished, findings)
		return errors.Join(unlisted, withoutClosed(err, unfinished))
	})
	if len(problems) > 0 {
		return errors.Join(err, verdict, list(a, problems, []string{"PROBLEM", "ENTITY", "KEY", "FIELD", "DETAIL"}, problem.row))
	}
	if err != nil || a.json {
		return err
	}
	_, err = fmt.Println("no problems")
	return err
}

func (p problem) row() []string { return []string{p.Kind, p.Entity, p.Key, p.Field, p.Message} }

func listProblems(all untyped.Catalog, unfinished []work, findings []integrity.Finding) (problems []problem) {
	for _, w := range unfinished {
		problems = append(problems, problem{Kind: "unfinished " + w.Kind, Entity: strings.Join(w.Entities, ","), Field: w.Index, Message: w.Message})
	}
	for _, f := range findings {
		p := problem{Kind: mapper.ProblemKind(f.Fault).String(), Entity: f.Entity, Field: f.Field, Message: f.Err.Error()}
		if u, err := all.Find(f.Entity); err == nil && f.Key != nil {
			p.Key = browse.TypedKeyText(u.KeyType(), f.Key)
		}
		problems = append(problems, p)
	}
	return problems
}

// judge returns the error that gives verify its exit code.
func judge(unfinished []work, findings []integrity.Finding) error {
	faults := 0
	for _, f := range findings {
		if f.Fault != integrity.DanglingRef {
			faults++
		}
	}
	switch {
	case faults > 0 && len(unfinished) > 0:
		return errs.New(errs.ErrCorrupt, "found %s: finish the unfinished work first, and verify again", counted(faults, "problem"))
	case faults > 0:
		return errs.New(errs.ErrCorrupt, "found %s: reindex repairs indexes, and put --replace or delete repairs records", counted(faults, "problem"))
	case len(unfinished) > 0:
		return errs.New(errUnfinished, "the store has unfinished work: finish it, and verify again")
	}
	return nil
}

// withoutClosed drops from Verify's joined errors those that only say again that
// unfinished work has closed an entity.
func withoutClosed(err error, unfinished []work) error {
	at, placed := err.(*errs.Error) //nolint:errorlint // AsType would find the first of a join
	if placed && errors.Is(at, errs.ErrSchema) && slices.ContainsFunc(unfinished, func(w work) bool { return w.closes(at.Entity) }) {
		return nil
	}
	joined, several := err.(interface{ Unwrap() []error })
	if !several || !errors.Is(err, errs.ErrSchema) {
		return err
	}
	var kept []error
	for _, part := range joined.Unwrap() {
		kept = append(kept, withoutClosed(part, unfinished))
	}
	return errors.Join(kept...)
}

func (a *app) reindexCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "reindex [ENTITY [INDEX...]]",
		Short:             "Repair indexes in place: all, an entity's, or those named",
		Example:           "  kvmap reindex\n  kvmap reindex users City City+Created",
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			named := min(len(args), 1)
			var chosen untyped.Catalog
			err := a.withWatched(cmd.Context(), writing, func(_ *core.DB, all untyped.Catalog) (err error) {
				chosen, err = all.Choose(args[:named])
				for i := 0; err == nil && i < len(chosen); i++ {
					err = chosen[i].Reindex(cmd.Context(), args[named:])
				}
				return err
			})
			if err != nil {
				return err
			}
			return report(a, map[string][]string{"reindexed": chosen.Names()}, "the indexes are right")
		},
	}
}
