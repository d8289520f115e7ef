package main

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/stores"
)

func (a *app) kvCommand() *cobra.Command {
	return group("kv", "Get, set, list and delete plain keys and values",
		a.kvGetCommand(), a.kvSetCommand(), a.kvListCommand(), a.kvDeleteCommand())
}

func (a *app) kvDeleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "delete MAP KEY...",
		Short:   "Delete keys",
		Example: "  kvmap kv delete settings motd",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.deleteKeys(cmd.Context(), edit.MapPrefix+args[0], args[1:], false)
		},
	}
}

// withMap is WithEntity for reading a map, with the path to its values.
func (a *app) withMap(ctx context.Context, name string, use func(*untyped.Entity, *doc.Path) error) error {
	return a.WithCatalog(ctx, cmdenv.Reading, func(all untyped.Catalog) error {
		e, path, err := edit.FindMap(all, name)
		if err != nil {
			return err
		}
		return use(e, path)
	})
}

func (a *app) kvGetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "get MAP KEY",
		Short:   "Print a key's value",
		Example: "  kvmap kv get settings motd",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withMap(cmd.Context(), args[0], func(e *untyped.Entity, path *doc.Path) error {
				keys, err := browse.Keys(&a.Input, e, args[1:])
				if err != nil {
					return err
				}
				found, err := e.Get(cmd.Context(), keys)
				if err != nil {
					return err
				}
				return a.printValue(path, found[0].Value)
			})
		},
	}
}

func (a *app) printValue(path *doc.Path, document []byte) error {
	value, err := path.Value(document)
	if err != nil {
		return err
	}
	text, err := a.valueText(path.Type, value)
	if err != nil {
		return err
	}
	_, err = io.WriteString(terminal.Guard(os.Stdout), text+"\n")
	return err
}

func (a *app) valueText(t *shape.Type, value []byte) (string, error) {
	if !a.JSON {
		return browse.Text(t, value)
	}
	text, err := jsondoc.Append(nil, t, value)
	return string(text), err
}

func (a *app) kvSetCommand() *cobra.Command {
	var r edit.KeyRequest
	cmd := &cobra.Command{
		Use:     "set MAP KEY VALUE",
		Short:   "Give a key a value: text for a map of strings, and otherwise JSON",
		Example: "  kvmap kv set settings motd 'Back at noon' --replace\n  kvmap kv set codes ada 401772 --ttl 10m --create",
		Args:    cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			if r.TTL <= 0 && cmd.Flags().Changed("ttl") {
				return errs.New(errs.ErrInvalid, "--ttl is %v: give a time above 0, such as 10m", r.TTL)
			}
			r.Map = args[0]
			r.Key = args[1]
			r.Value = args[2]
			r.Zone = a.zone
			return a.setKey(cmd.Context(), r)
		},
	}
	cmd.Flags().DurationVar(&r.TTL, "ttl", 0, "the time until the key expires, such as 90s or 24h (default never)")
	cmd.Flags().BoolVar(&r.Replace, "replace", false, "write over the key's value and expiry")
	cmd.Flags().BoolVar(&r.Create, "create", false, "make a missing store, and a missing map as one of strings")
	return cmd
}

func (a *app) setKey(ctx context.Context, r edit.KeyRequest) error {
	if a.IsProgram() {
		_, err := cmdenv.WriteInProgram(ctx, &a.Env, adminwire.SetKey, r)
		return err
	}
	set := func(store stores.Store) error {
		db, err := a.NewDB(ctx, store)
		if err != nil {
			return err
		}
		return edit.SetKey(ctx, db, r)
	}
	if !r.Create {
		return a.WithExisting(ctx, cmdenv.Writing, set)
	}
	if a.withMap(ctx, r.Map, func(*untyped.Entity, *doc.Path) error { return nil }) != nil { // the store may be missing too
		if err := edit.TryNewMap(ctx, r); err != nil {
			return err
		}
	}
	return a.WithStore(ctx, cmdenv.Writing, set)
}

func (a *app) kvListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list [MAP [PREFIX]]",
		Short:   "List the maps, or the entries of one",
		Example: "  kvmap kv list\n  kvmap kv list settings mail.",
		Args:    cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.WithCatalog(cmd.Context(), cmdenv.Reading, a.listMaps)
			}
			var s queryFlags
			if len(args) > 1 {
				s.Conds = []query.Cond{{Op: query.Prefix, Field: "Key", Value: args[1]}}
			}
			return a.withMap(cmd.Context(), args[0], func(e *untyped.Entity, _ *doc.Path) error {
				return a.search(cmd.Context(), nil, e, s)
			})
		},
	}
}

func (a *app) listMaps(all untyped.Catalog) error {
	var names []string
	for _, entity := range all.Names() {
		if name, isMap := strings.CutPrefix(entity, edit.MapPrefix); isMap {
			names = append(names, name)
		}
	}
	return cmdenv.List(&a.Env, names, []string{"MAP"}, func(name string) []string { return []string{name} })
}
