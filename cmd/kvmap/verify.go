package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/status"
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
migration, copy, restore, import or index build that has not finished is listed
with what to do, and gives the exit code 7.`,
		Example: "  kvmap verify --store backup.db",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.verify(cmd.Context()) },
	}
}

func (a *app) verify(ctx context.Context) error {
	var problems []problem
	var problemsErr error
	err := a.WithScanProgress(ctx, cmdenv.Reading, func(db *core.DB, all untyped.Catalog) error {
		// A failure to list the unfinished work must not hide the findings.
		unfinished, listErr := status.Unfinished(ctx, db)
		findings, err := integrity.Verify(ctx, db)
		problems = listProblems(all, unfinished, findings)
		problemsErr = errorForProblems(unfinished, findings)
		return errors.Join(listErr, status.WithoutClosed(err, unfinished))
	})
	if len(problems) > 0 {
		return errors.Join(err, problemsErr, cmdenv.List(&a.Env, problems, []string{"PROBLEM", "ENTITY", "KEY", "FIELD", "DETAIL"}, problem.row))
	}
	if err != nil || a.JSON {
		return err
	}
	_, err = fmt.Println("no problems")
	return err
}

func (p problem) row() []string { return []string{p.Kind, p.Entity, p.Key, p.Field, p.Message} }

func listProblems(all untyped.Catalog, unfinished []status.Work, findings []integrity.Finding) (problems []problem) {
	for _, w := range unfinished {
		entities := strings.Join(w.Entities, ",")
		problems = append(problems, problem{Kind: "unfinished " + w.Kind, Entity: entities, Field: w.Index, Message: w.Message})
	}
	for _, f := range findings {
		kind := mapper.ProblemKind(f.Fault).String()
		problems = append(problems, problem{Kind: kind, Entity: f.Entity, Key: keyOf(all, f), Field: f.Field, Message: f.Err.Error()})
	}
	return problems
}

// keyOf returns a finding's key as a command takes it, or "".
func keyOf(all untyped.Catalog, f integrity.Finding) string {
	e, err := all.Find(f.Entity)
	if err != nil || f.Key == nil {
		return ""
	}
	return browse.TypedKeyText(e.KeyType(), f.Key)
}

// errorForProblems returns the error that gives verify its exit code.
func errorForProblems(unfinished []status.Work, findings []integrity.Finding) error {
	faults := 0
	for _, f := range findings {
		if f.Fault != integrity.DanglingRef {
			faults++
		}
	}
	switch {
	case faults > 0 && len(unfinished) > 0:
		return errs.New(errs.ErrCorrupt, "found %s: finish the unfinished work first, and verify again", cmdenv.Counted(faults, "problem"))
	case faults > 0:
		return errs.New(errs.ErrCorrupt,
			"found %s: reindex repairs indexes, and put --replace or delete repairs records, but only delete an encrypted one", cmdenv.Counted(faults, "problem"))
	case len(unfinished) > 0:
		return errs.New(cmdenv.ErrUnfinished, "the store has unfinished work: finish it, and verify again")
	}
	return nil
}
