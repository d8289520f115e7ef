package main

import (
	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

func (a *app) setCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "set ENTITY KEY FIELD=VALUE...",
		Short: "Change some fields of a record, and keep the rest",
		Long: `Change some fields of a record, all or none, and print it as stored.

A value is written as in a condition: null is nil, and one in double quotes is a
JSON string. A list, a map or a struct is JSON, and a dot leads into a struct.
The version rises. If one is given, it must be the stored one.`,
		Example: `  kvmap set users 42 City=Brno Age=37
  kvmap set users 42 'Tags=["admin"]' Home.Street=Kampa Manager=null`,
		Args:              cobra.MinimumNArgs(3),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.WithEntity(cmd.Context(), cmdenv.Writing, args[0], func(all untyped.Catalog, e *untyped.Entity) error {
				keys, err := browse.Keys(&a.Input, e, args[1:2])
				if err != nil {
					return err
				}
				assignments, err := browse.ReadAssignments(&a.Input, e, args[2:])
				if err != nil {
					return err
				}
				written, err := e.Modify(cmd.Context(), keys[0], assignments.Apply)
				if err != nil {
					return err
				}
				return a.show(cmd.Context(), all, e, nil, written)
			})
		},
	}
}
