package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// mapPrefix begins the name of a map's entity, which has the fields of kv.Entry.
const mapPrefix = "kv."

func (a *app) kvCommand() *cobra.Command {
	return group("kv", "Get, set, list and delete plain keys and values", a.kvGetCommand(), a.kvSetCommand(), a.kvListCommand(), &cobra.Command{
		Use:     "delete MAP KEY...",
		Short:   "Delete keys",
		Example: "  kvmap kv delete settings motd",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.delete(cmd.Context(), mapPrefix+args[0], args[1:], false)
		},
	})
}

// withMap is withEntity for a map, with the path to its values.
func (a *app) withMap(ctx context.Context, opts stores.Options, name string, use func(*untyped.Entity, *doc.Path) error) error {
	return a.withCatalog(ctx, opts, func(all untyped.Catalog) error { return useMap(all, name, use) })
}

func useMap(all untyped.Catalog, name string, use func(*untyped.Entity, *doc.Path) error) error {
	u, err := all.Find(mapPrefix + name)
	if err != nil {
		return errs.New(errs.ErrNotFound, "the store has no map %q: see kv list, or make it with kv set --create", name)
	}
	path, err := doc.Resolve(u.Type, "Value", false)
	if err != nil {
		return err
	}
	return use(u, path)
}

func (a *app) kvGetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "get MAP KEY",
		Short:   "Print a key's value",
		Example: "  kvmap kv get settings motd",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withMap(cmd.Context(), reading, args[0], func(u *untyped.Entity, path *doc.Path) error {
				keys, err := browse.Keys(&a.input, u, args[1:])
				if err != nil {
					return err
				}
				found, err := u.Get(cmd.Context(), keys)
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
	var text []byte
	if err == nil && a.json {
		text, err = jsondoc.Append(nil, path.Type, value)
	} else if err == nil {
		var plain string
		plain, err = browse.Text(path.Type, value)
		text = []byte(plain)
	}
	if err == nil {
		_, err = terminal.Guard(os.Stdout).Write(append(text, '\n'))
	}
	return err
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
			set := func(u *untyped.Entity, _ *doc.Path) error {
				value, err := a.input.Word(u.Type.Field("Value").Type, args[2])
				if err != nil {
					return err
				}
				_, err = u.Put(cmd.Context(), mapEntry(args[1], value, expires), replace)
				return err
			}
			if create {
				return a.withNewMap(cmd.Context(), args[0], set)
			}
			return a.withMap(cmd.Context(), writing, args[0], set)
		},
	}
	cmd.Flags().DurationVar(&ttl, "ttl", 0, "the time until the key expires, such as 90s or 24h (default never)")
	cmd.Flags().BoolVar(&replace, "replace", false, "write over the key's value and expiry")
	cmd.Flags().BoolVar(&create, "create", false, "make a missing store, and a missing map as one of strings")
	return cmd
}

func mapEntry(key string, value []byte, expires time.Time) []byte {
	entry := msgp.AppendString(msgp.AppendString(msgp.AppendMapHeader(nil, 3), "Key"), key)
	entry = append(msgp.AppendString(entry, "Value"), value...)
	return doc.AppendTime(msgp.AppendString(entry, "Expires"), expires)
}

// withNewMap is withMap that creates a missing store and map. For those it first
// tries use in memory, so that what is refused creates neither.
func (a *app) withNewMap(ctx context.Context, name string, use func(*untyped.Entity, *doc.Path) error) error {
	createAndUse := func(store stores.Store) error {
		if err := createMap(ctx, store, name); err != nil {
			return err
		}
		return useCatalog(ctx, store, func(_ *core.DB, all untyped.Catalog) error { return useMap(all, name, use) })
	}
	missing := a.withMap(ctx, reading, name, func(*untyped.Entity, *doc.Path) error { return nil })
	if missing != nil {
		if err := withURL(ctx, "mem:", writing, createAndUse); err != nil {
			return err
		}
	}
	return a.withStore(ctx, writing, createAndUse)
}

func createMap(ctx context.Context, store stores.Store, name string) error {
	all, err := untyped.Load(ctx, core.New(store))
	if err != nil || slices.Contains(all.Names(), mapPrefix+name) {
		return err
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
				return a.withCatalog(cmd.Context(), reading, a.listMaps)
			}
			var s search
			if len(args) > 1 {
				s.Conds = []query.Cond{{Op: query.Prefix, Field: "Key", Value: args[1]}}
			}
			return a.withMap(cmd.Context(), reading, args[0], func(u *untyped.Entity, _ *doc.Path) error { return a.search(cmd.Context(), nil, u, s) })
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
	return list(a, names, []string{"MAP"}, func(name string) []string { return []string{name} })
}
