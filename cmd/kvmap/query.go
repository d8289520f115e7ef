package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/rollup"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
)

// queryFlags is the settings of the query command.
type queryFlags struct {
	query.Spec
	rollup.Request
	csvFlags
	joins   []string
	explain bool
}

func (a *app) queryCommand() *cobra.Command {
	var s queryFlags
	cmd := &cobra.Command{
		Use:   "query ENTITY [CONDITION...]",
		Short: "Print the records that meet all the conditions, or their totals",
		Long: `Print the records that meet all the conditions.

A condition is a field, an operator and a value. The operators are = != < <= > >=,
^= for a prefix, "in" for values with commas between them, and "match" for words in
any order. On a list, = asks for an element. The value null is nil, and one in double
quotes is a JSON string.

A field may be a path through references and map keys: Customer.Country, Labels.env.
Customer stands for the ref field CustomerID. "has JOIN" holds where there is a related
record, and "has no JOIN" where there is none. Either may go on with "where" and
conditions on that record, with "and" between them.

--group prints a row for each value of some fields. --count, --sum, --avg, --min and
--max add columns, named count, sum_FIELD and so on, and leave out nil. With --group,
--order takes those names, and --limit and --offset count groups.

` + joinHelp + "\n\n" + csvHelp,
		Example: `  kvmap query users City=Prague 'Age>=18' --order -Created --limit 20
  kvmap query users 'City in Prague,Brno' --count
  kvmap query users 'Created>=2024-01-01' --zone UTC --explain
  kvmap query posts 'Title match red fo*' --fields ID,Title,Author.Email
  kvmap query users City=Prague --csv > prague.csv
  kvmap query users 'has no orders where Total>100 and Paid=null'
  kvmap query orders --group Customer.Country --count --sum Total --order -sum_Total --limit 3`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			s.Limited = cmd.Flags().Changed("limit")
			return a.WithEntity(cmd.Context(), cmdenv.Reading, args[0], func(all untyped.Catalog, e *untyped.Entity) (err error) {
				s.Conds, err = browse.Conditions(&a.Input, e, args[1:])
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
	flags.StringSliceVarP(&s.Fields, "fields", "f", nil, "print only these `FIELDS`, with commas between them")
	flags.StringSliceVarP(&s.Group, "group", "g", nil, "print a row for each value of these `FIELDS`")
	flags.BoolVar(&s.Count, "count", false, "print the number of records")
	flags.StringSliceVar(&s.Sum, "sum", nil, "print the sum of a `FIELD`; may repeat")
	flags.StringSliceVar(&s.Avg, "avg", nil, "print the average of a `FIELD`; may repeat")
	flags.StringSliceVar(&s.Min, "min", nil, "print the least value of a `FIELD`; may repeat")
	flags.StringSliceVar(&s.Max, "max", nil, "print the greatest value of a `FIELD`; may repeat")
	flags.BoolVar(&s.explain, "explain", false, "print how the query would run")
	joinFlag(cmd, &s.joins)
	s.addTo(a, cmd)
	return cmd
}

func (a *app) search(ctx context.Context, all untyped.Catalog, e *untyped.Entity, s queryFlags) error {
	switch {
	case s.HasColumns(), s.Count && s.csv:
		return a.printSummary(ctx, e, s)
	case s.explain:
		return a.explain(e, s.Spec)
	case s.Count:
		n, err := e.Count(ctx, s.Spec)
		if err != nil {
			return err
		}
		return cmdenv.Report(&a.Env, n, "%d", n)
	case s.csv && len(s.joins) == 0:
		return s.printStored(ctx, e, s.Spec, e.Type)
	case s.csv:
		return s.printRecords(ctx, all, e, s.joins, func(visit func([]untyped.Document) error) error {
			return e.Select(ctx, s.Spec, visit)
		})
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
	return a.endResults(p.table, s, found, err)
}

func (a *app) explain(e *untyped.Entity, spec query.Spec) error {
	plan, err := e.Explain(spec)
	if err != nil {
		return err
	}
	return cmdenv.Report(&a.Env, map[string]string{"plan": plan}, "%s", plan)
}

func (a *app) printSummary(ctx context.Context, e *untyped.Entity, s queryFlags) error {
	if len(s.joins) > 0 {
		return errs.New(errs.ErrInvalid, "--with adds to whole records: in --fields, --group and totals, write a path such as Customer.Name")
	}
	q, err := rollup.New(e, s.Spec, s.Request)
	if err != nil {
		return err
	}
	if s.explain {
		return a.explain(e, q.Records)
	}
	if fields := ownFields(e.Type, s.Fields); s.csv && len(s.Fields) > 0 && fields != nil {
		return s.printStored(ctx, e, s.Spec, fields)
	}
	if s.csv {
		return s.printRows(ctx, q)
	}
	p := a.newRowPrinter(linePerRecord)
	found := 0
	err = q.Run(ctx, func(row *shape.Type, rows [][]byte) error {
		found += len(rows)
		return p.printRows(row, e.Expires, rows)
	})
	return a.endResults(p.table, s, found, err)
}

// endResults flushes the table of a query that has ended with err, or says that it is empty.
func (a *app) endResults(table *terminal.Table, s queryFlags, found int, err error) error {
	wantedNone := s.Limited && s.Limit == 0
	if err != nil || found > 0 || wantedNone {
		return errors.Join(err, table.Flush())
	}
	_, err = fmt.Fprintln(a.Remarks(), "no records")
	return err
}
