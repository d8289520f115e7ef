package main

import (
	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

const joinHelp = `A JOIN is a ref field, with or without its ID, or ENTITY.FIELD for the records that
refer to this one, or the name of an entity if only one reference leads there. In
--with, a slash goes on from the joined records, and the result has them in @JOIN.`

func joinFlag(cmd *cobra.Command, joins *[]string) {
	cmd.Flags().StringSliceVarP(joins, "with", "w", nil, "add the records that a `JOIN` leads to; may repeat")
}

func (a *app) getCommand() *cobra.Command {
	var joins []string
	var output csvFlags
	cmd := &cobra.Command{
		Use:   "get ENTITY KEY...",
		Short: "Print the records with some keys",
		Long:  "Print the records with some keys. A key of several fields has commas between them.\n\n" + joinHelp + "\n\n" + csvHelp,
		Example: `  kvmap get users 42
  kvmap get film_actor 1,10
  kvmap get customer 7 --with address/city --with rental.CustomerID --json`,
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.WithEntity(cmd.Context(), cmdenv.Reading, args[0], func(all untyped.Catalog, e *untyped.Entity) error {
				keys, err := browse.Keys(&a.Input, e, args[1:])
				if err != nil {
					return err
				}
				records, err := e.Get(cmd.Context(), keys)
				if err != nil {
					return err
				}
				if output.csv {
					return output.printRecords(cmd.Context(), all, e, joins, func(visit func([]untyped.Document) error) error {
						return visit(records)
					})
				}
				return a.show(cmd.Context(), all, e, joins, records...)
			})
		},
	}
	joinFlag(cmd, &joins)
	output.addTo(a, cmd)
	return cmd
}
