package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/browse"
	"github.com/kvmap/kvmap/internal/engine"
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

A dangling reference is allowed, so it is listed and the exit code stays 0.`,
		Example: "  kvmap verify --store backup.db",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var findings []engine.Finding
			err := a.withWatched(cmd.Context(), reading, func(db *engine.DB, _ engine.Catalog) (err error) {
				findings, err = db.Verify(cmd.Context())
				return err
			})
			if len(findings) > 0 {
				return errors.Join(err, a.listProblems(findings))
			}
			if err == nil && !a.json {
				_, err = fmt.Println("no problems")
			}
			return err
		},
	}
}

func (a *app) listProblems(findings []engine.Finding) error {
	problems, faults := make([]problem, len(findings)), 0
	for i, f := range findings {
		problems[i] = problem{mapper.ProblemKind(f.Fault).String(), f.Entity, browse.KeyText(f.Key), f.Field, f.Err.Error()}
		if f.Fault != engine.DanglingRef {
			faults++
		}
	}
	err := list(a, problems, []string{"PROBLEM", "ENTITY", "KEY", "FIELD", "DETAIL"}, func(p problem) []string {
		return []string{p.Kind, p.Entity, p.Key, p.Field, p.Message}
	})
	if err != nil || faults == 0 {
		return err
	}
	return errs.New(errs.ErrCorrupt, "found %s: reindex repairs indexes, and put or delete repairs records", counted(faults, "problem"))
}

func (a *app) reindexCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "reindex [ENTITY [INDEX...]]",
		Short:             "Repair indexes in place: all, an entity's, or those named",
		Example:           "  kvmap reindex\n  kvmap reindex users City City+Created",
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			named := min(len(args), 1)
			var chosen engine.Catalog
			err := a.withWatched(cmd.Context(), writing, func(_ *engine.DB, all engine.Catalog) (err error) {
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
