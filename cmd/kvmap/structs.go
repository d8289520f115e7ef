package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/structs"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

func (a *app) structsCommand() *cobra.Command {
	var packageName string
	cmd := &cobra.Command{
		Use:   "structs [ENTITY...]",
		Short: "Print the Go structs of the entities, with their tags",
		Long: `Print a Go file with the structs of all entities or the named ones, and a function
Register that returns their collections. Registering them changes nothing in the store.

The structs have join and backref fields along the references between them. What the
catalog does not say, such as the Go types behind a plugin codec, is noted in the file
and on standard error.`,
		Example:           "  kvmap structs > model/model.go\n  kvmap structs users orders --package main > entities.go",
		ValidArgsFunction: a.completeEntities,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.WithCatalog(cmd.Context(), cmdenv.Reading, func(all untyped.Catalog) error {
				file, err := structs.Generate(all, packageName, args...)
				if err != nil {
					return err
				}
				return a.printStructs(file)
			})
		},
	}
	cmd.Flags().StringVarP(&packageName, "package", "p", "model", "the `NAME` of the Go package")
	return cmd
}

func (a *app) printStructs(file structs.File) error {
	if a.JSON {
		return cmdenv.PrintJSON(file)
	}
	if _, err := io.WriteString(terminal.Guard(os.Stdout), file.Source); err != nil {
		return err
	}
	for _, note := range file.Notes {
		fmt.Fprintln(os.Stderr, "kvmap: note:", note)
	}
	return nil
}
