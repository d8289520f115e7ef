package main

import (
	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/edit"
)

func (a *app) setCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "set ENTITY KEY FIELD=VALUE...",
		Short: "Change some fields of a record, and keep the rest",
		Long: `Change some fields of a record, all or none, and print it as stored.

A value is written as in a condition: null is nil, and one in double quotes is a
JSON string. A list, a map or a struct is JSON, and a dot leads into a struct,
or to one entry of a map, which null removes.
The version rises. If one is given, it must be the stored one.`,
		Example: `  kvmap set users 42 City=Brno Age=37
  kvmap set users 42 'Tags=["admin"]' Home.Street=Kampa Manager=null`,
		Args:              cobra.MinimumNArgs(3),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.write(cmd.Context(), edit.Request{Op: edit.Set, Entity: args[0], Keys: args[1:2], Fields: args[2:]})
		},
	}
}
