package main

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// mapPrefix begins the name of a map's entity, which has the fields of kv.Entry.
const mapPrefix = "kv."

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
			return a.deleteKeys(cmd.Context(), mapPrefix+args[0], args[1:], false)
		},
	}
}

// withMap is WithEntity for a map, with the path to its values.
func (a *app) withMap(ctx context.Context, opts stores.Options, name string, use func(*untyped.Entity, *doc.Path) error) error {
	return a.WithCatalog(ctx, opts, func(all untyped.Catalog) error { return useMap(all, name, use) })
}

func useMap(all untyped.Catalog, name string, use func(*untyped.Entity, *doc.Path) error) error {
	e, err := all.Find(mapPrefix + name)
	if err != nil {
		return errs.New(errs.ErrNotFound, "the store has no map %q: see kv list, or make it with kv set --create", name)
	}
	path, err := doc.Resolve(e.Type, "Value", false)
	if err != nil {
		return err
	}
	return use(e, path)
}

func (a *app) kvGetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "get MAP KEY",
		Short:   "Print a key's value",
		Example: "  kvmap kv get settings motd",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withMap(cmd.Context(), cmdenv.Reading, args[0], func(e *untyped.Entity, path *doc.Path) error {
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
	var ttl time.Duration
	var replace, create bool
	cmd := &cobra.Command{
		Use:     "set MAP KEY VALUE",
		Short:   "Give a key a value: text for a map of strings, and otherwise JSON",
		Example: "  kvmap kv set settings motd 'Back at noon' --replace\n  kvmap kv set codes ada 401772 --ttl 10m --create",
		Args:    cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			var expires time.Time
			if ttl > 0 {
				expires = time.Now().UTC().Add(ttl)
			} else if cmd.Flags().Changed("ttl") {
				return errs.New(errs.ErrInvalid, "--ttl is %v: give a time above 0, such as 10m", ttl)
			}
			set := func(e *untyped.Entity, _ *doc.Path) error {
				value, err := a.Input.ParseArgument(e.Type.Field("Value").Type, args[2])
				if err != nil {
					return err
				}
				_, err = e.Put(cmd.Context(), mapEntry(args[1], value, expires), replace)
				return err
			}
			if create {
				return a.withNewMap(cmd.Context(), args[0], set)
			}
			return a.withMap(cmd.Context(), cmdenv.Writing, args[0], set)
		},
	}
	cmd.Flags().DurationVar(&ttl, "ttl", 0, "the time until the key expires, such as 90s or 24h (default never)")
	cmd.Flags().BoolVar(&replace, "replace", false, "write over the key's value and expiry")
	cmd.Flags().BoolVar(&create, "create", false, "make a missing store, and a missing map as one of strings")
	return cmd
}

// mapEntry returns the document of a kv.Entry, whose value is given in msgpack.
func mapEntry(key string, value []byte, expires time.Time) []byte {
	entry := msgp.AppendMapHeader(nil, 3)
	entry = msgp.AppendString(entry, "Key")
	entry = msgp.AppendString(entry, key)
	entry = msgp.AppendString(entry, "Value")
	entry = append(entry, value...)
	entry = msgp.AppendString(entry, "Expires")
	return doc.AppendTime(entry, expires)
}

// withNewMap is withMap that creates a missing store and map. For those it first
// tries use in memory, so that what is refused creates neither.
func (a *app) withNewMap(ctx context.Context, name string, use func(*untyped.Entity, *doc.Path) error) error {
	createAndUse := func(store stores.Store) error {
		if err := createMap(ctx, store, name); err != nil {
			return err
		}
		return a.UseCatalog(ctx, store, func(_ *core.DB, all untyped.Catalog) error { return useMap(all, name, use) })
	}
	err := a.withMap(ctx, cmdenv.Reading, name, func(*untyped.Entity, *doc.Path) error { return nil })
	if err != nil { // the store or the map is missing
		if err := cmdenv.WithURL(ctx, "mem:", cmdenv.Writing, createAndUse); err != nil {
			return err
		}
	}
	return a.WithStore(ctx, cmdenv.Writing, createAndUse)
}

// createMap makes a map of strings, unless the store has one of that name.
func createMap(ctx context.Context, store stores.Store, name string) error {
	all, err := untyped.Load(ctx, core.New(store))
	if err != nil {
		return err
	}
	if slices.Contains(all.Names(), mapPrefix+name) {
		return nil
	}
	db, err := mapper.New(ctx, store)
	if err != nil {
		return err
	}
	_, err = kv.Open[string](ctx, db, name)
	return err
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
			return a.withMap(cmd.Context(), cmdenv.Reading, args[0], func(e *untyped.Entity, _ *doc.Path) error {
				return a.search(cmd.Context(), nil, e, s)
			})
		},
	}
}

func (a *app) listMaps(all untyped.Catalog) error {
	var names []string
	for _, entity := range all.Names() {
		if name, isMap := strings.CutPrefix(entity, mapPrefix); isMap {
			names = append(names, name)
		}
	}
	return cmdenv.List(&a.Env, names, []string{"MAP"}, func(name string) []string { return []string{name} })
}
