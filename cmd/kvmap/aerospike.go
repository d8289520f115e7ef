package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/aerospike"
)

func (a *app) aerospikeCommand() *cobra.Command {
	const example = " --store aerospike://localhost/test bf6c1d13e7cd10c5bd022d27e7df170c0bccd6e1"
	return group("aerospike", "Go from Aerospike keys to digests, and back", a.digestCommand(), &cobra.Command{
		Use:     "key DIGEST",
		Short:   "Print the set and key that a digest stands for",
		Example: "  kvmap aerospike key" + example,
		Args:    cobra.ExactArgs(1),
		RunE:    a.byDigest(a.printKey),
	}, &cobra.Command{
		Use:     "record DIGEST",
		Short:   "Print the record that has a digest, or its bins if it is of no entity of the store",
		Example: "  kvmap aerospike record" + example,
		Args:    cobra.ExactArgs(1),
		RunE:    a.byDigest(a.printRecord),
	})
}

func (a *app) digestCommand() *cobra.Command {
	var kind string
	cmd := &cobra.Command{
		Use:   "digest SET KEY",
		Short: "Print the digest of a key, with no server",
		Long: `Print the digest of a key, with no server. An entity's set has its name, or is
PREFIX/ENTITY if the store's URL has a prefix. A map's entity is kv.MAP.`,
		Example: "  kvmap aerospike digest sessions s1\n  kvmap aerospike digest users 42 --type int",
		Args:    cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			d, err := digestOf(args[0], args[1], kind)
			if err != nil {
				return err
			}
			return cmdenv.Report(&a.Env, d.String(), "%s", d)
		},
	}
	cmd.Flags().StringVar(&kind, "type", "", "the key's `TYPE`: string, int, or bytes in base64; needed if it looks like a number")
	return cmd
}

// digestOf reads a key as the type that --type names, or as a string if that is empty.
func digestOf(set, key, kind string) (aerospike.Digest, error) {
	number, numberErr := strconv.ParseInt(key, 10, 64)
	isNumber := numberErr == nil
	raw, base64Err := base64.StdEncoding.DecodeString(key)
	isBase64 := base64Err == nil
	switch {
	case kind == "" && isNumber:
		return aerospike.Digest{}, errs.New(errs.ErrInvalid,
			"%s has one digest as a number and another as text: add --type int or --type string", key)
	case kind == "" || kind == "string":
		return aerospike.DigestOf(set, key), nil
	case kind == "int" && isNumber:
		return aerospike.DigestOf(set, number), nil
	case kind == "bytes" && isBase64:
		return aerospike.DigestOf(set, raw), nil
	}
	return aerospike.Digest{}, errs.New(errs.ErrInvalid,
		"%q is no key of --type %s: the types are string, int, and bytes in base64", key, kind)
}

// byDigest returns the RunE of a command whose one argument is a digest.
func (a *app) byDigest(show func(context.Context, stores.Store, aerospike.Digest) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		d, err := aerospike.ParseDigest(args[0])
		if err != nil {
			return err
		}
		return a.WithStore(cmd.Context(), cmdenv.Reading, func(store stores.Store) error { return show(cmd.Context(), store, d) })
	}
}

func (a *app) printKey(ctx context.Context, store stores.Store, d aerospike.Digest) error {
	key, err := aerospike.RecoverKey(ctx, store, d)
	if err != nil {
		return err
	}
	text := browse.KeyText(entity.PlainKey(key.Bytes))
	found := []map[string]string{{"set": key.Set, "key": text}}
	return cmdenv.List(&a.Env, found, []string{"SET", "KEY"}, func(map[string]string) []string { return []string{key.Set, text} })
}

func (a *app) printRecord(ctx context.Context, store stores.Store, d aerospike.Digest) error {
	r, err := aerospike.ReadRecord(ctx, store, d)
	if err != nil {
		return err
	}
	all, err := untyped.Load(ctx, core.New(store))
	if err != nil {
		return err
	}
	e, err := all.Find(r.Key.Space)
	if err != nil || r.Entry == nil { // it is no record of an entity
		return a.printBins(r.Bins)
	}
	document, err := e.Open(*r.Entry)
	if err != nil {
		return err
	}
	return a.show(ctx, all, e, nil, untyped.Document{Key: r.Entry.Key, Value: document})
}

func (a *app) printBins(values map[string]any) error {
	var bins []map[string]string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := fmt.Sprint(values[name])
		if raw, ok := values[name].([]byte); ok {
			value = base64.StdEncoding.EncodeToString(raw)
		}
		bins = append(bins, map[string]string{"bin": name, "value": value})
	}
	return cmdenv.List(&a.Env, bins, []string{"BIN", "VALUE"}, func(bin map[string]string) []string { return []string{bin["bin"], bin["value"]} })
}
