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

// search is the settings of query.
type search struct {
	query.Spec
	joins          []string
	count, explain bool
}

func (a *app) queryCommand() *cobra.Command {
	var s search
	cmd := &cobra.Command{
		Use:   "query ENTITY [CONDITION...]",
		Short: "Print the records that meet all the conditions",
		Long: `Print the records that meet all the conditions.

A condition is a field, an operator and a value. The operators are = != < <= > >=,
^= for a prefix, and "in" for values with commas between them. On a list, = asks
for an element. The value null is nil, and one in double quotes is a JSON string.

` + joinHelp,
		Example: `  kvmap query users City=Prague 'Age>=18' --order -Created --limit 20
  kvmap query users 'City in Prague,Brno' --count
  kvmap query users 'Created>=2024-01-01' --zone UTC --explain`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.Limited = cmd.Flags().Changed("limit")
			return a.withEntity(cmd.Context(), reading, args[0], func(all untyped.Catalog, u *untyped.Entity) (err error) {
				if s.Conds, err = browse.Conditions(&a.input, u, args[1:]); err != nil {
					return err
				}
				return a.search(cmd.Context(), all, u, s)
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

func (a *app) search(ctx context.Context, all untyped.Catalog, u *untyped.Entity, s search) error {
	switch {
	case s.explain:
		plan, err := u.Explain(s.Spec)
		if err != nil {
			return err
		}
		return report(a, map[string]string{"plan": plan}, "%s", plan)
	case s.count:
		n, err := u.Count(ctx, s.Spec)
		if err != nil {
			return err
		}
		return report(a, n, "%d", n)
	}
	p, err := a.newPrinter(all, u, s.joins, false)
	if err != nil {
		return err
	}
	found := 0
	err = u.Select(ctx, s.Spec, func(chunk []untyped.Document) error {
		found += len(chunk)
		return p.print(ctx, chunk)
	})
	if err != nil || found > 0 || s.Limited && s.Limit == 0 {
		return errors.Join(err, p.table.Flush())
	}
	_, err = fmt.Fprintln(a.remarks(), "no records")
	return err
}
