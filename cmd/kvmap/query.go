package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/query"
)

// queryFlags is the settings of the query command.
type queryFlags struct {
	query.Spec
	joins          []string
	count, explain bool
}

func (a *app) queryCommand() *cobra.Command {
	var s queryFlags
	cmd := &cobra.Command{
		Use:   "query ENTITY [CONDITION...]",
		Short: "Print the records that meet all the conditions",
		Long: `Print the records that meet all the conditions.

A condition is a field, an operator and a value. The operators are = != < <= > >=,
^= for a prefix, "in" for values with commas between them, and "match" for words in
any order. On a list, = asks for an element. The value null is nil, and one in double
quotes is a JSON string.

` + joinHelp,
		Example: `  kvmap query users City=Prague 'Age>=18' --order -Created --limit 20
  kvmap query users 'City in Prague,Brno' --count
  kvmap query users 'Created>=2024-01-01' --zone UTC --explain`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.Limited = cmd.Flags().Changed("limit")
			return a.withEntity(cmd.Context(), reading, args[0], func(all untyped.Catalog, e *untyped.Entity) (err error) {
				s.Conds, err = browse.Conditions(&a.input, e, args[1:])
				if err != nil {
					return err
				}
				return a.search(cmd.Context(), all, e, s)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&s.Order, "order", "o", nil, "sort by a `FIELD`, or with -FIELD from the highest; may repeat")
	flags.IntVarP(&s.Limit, "limit", "n", 0, "print at most `N` records")
	flags.IntVar(&s.Offset, "offset", 0, "skip the first `N` records")
	flags.BoolVar(&s.count, "count", false, "print only the number of records")
	flags.BoolVar(&s.explain, "explain", false, "print how the query would run")
	joinFlag(cmd, &s.joins)
	return cmd
}

func (a *app) search(ctx context.Context, all untyped.Catalog, e *untyped.Entity, s queryFlags) error {
	switch {
	case s.explain:
		plan, err := e.Explain(s.Spec)
		if err != nil {
			return err
		}
		return report(a, map[string]string{"plan": plan}, "%s", plan)
	case s.count:
		n, err := e.Count(ctx, s.Spec)
		if err != nil {
			return err
		}
		return report(a, n, "%d", n)
	}
	return a.printResults(ctx, all, e, s)
}

func (a *app) printResults(ctx context.Context, all untyped.Catalog, e *untyped.Entity, s queryFlags) error {
	p, err := a.newPrinter(all, e, s.joins, linePerRecord)
	if err != nil {
		return err
	}
	found := 0
	err = e.Select(ctx, s.Spec, func(chunk []untyped.Document) error {
		found += len(chunk)
		return p.print(ctx, chunk)
	})
	wantedNone := s.Limited && s.Limit == 0
	if err != nil || found > 0 || wantedNone {
		return errors.Join(err, p.table.Flush())
	}
	_, err = fmt.Fprintln(a.remarks(), "no records")
	return err
}
