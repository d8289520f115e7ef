package main

import (
	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/edit"
)

func (a *app) putCommand() *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use:   "put ENTITY [JSON]",
		Short: "Write one record, from the argument or standard input",
		Long: `Write one record, from the argument or standard input, and print it as stored.

A field that is left out is zero: to change only some, use set. As in a program,
an auto key is assigned, the version must be the stored one, and indexes and
references are kept.`,
		Example: `  kvmap put users '{"Email": "ada@example.com", "City": "Prague"}'
  kvmap get users 42 --json > ada.json; $EDITOR ada.json
  kvmap put users --replace < ada.json`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			record, err := cmdenv.ArgumentOrInput(cmd, args[1:])
			if err != nil {
				return err
			}
			return a.write(cmd.Context(), edit.Request{Op: edit.Put, Entity: args[0], Record: record, Replace: replace})
		},
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "write over the record that has the key, whole")
	return cmd
}
