package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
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
			return a.put(cmd.Context(), args[0], record, replace)
		},
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "write over the record that has the key, whole")
	return cmd
}

func (a *app) put(ctx context.Context, name, record string, replace bool) error {
	return a.WithEntity(ctx, cmdenv.Writing, name, func(all untyped.Catalog, e *untyped.Entity) error {
		document, err := dump.One(strings.NewReader(record), &a.Input, e.Type)
		if err != nil {
			return err
		}
		written, err := e.Put(ctx, document, replace)
		if err != nil && !replace {
			return explainTakenKey(e, document, err)
		}
		if err != nil {
			return err
		}
		return a.show(ctx, all, e, nil, written)
	})
}

// explainTakenKey says how to get past the error of a put without --replace.
func explainTakenKey(e *untyped.Entity, document []byte, err error) error {
	at, placed := errors.AsType[*errs.Error](err)
	if !placed || at.Key == nil {
		return err
	}
	if errors.Is(err, errs.ErrCorrupt) {
		return fmt.Errorf("%w: to write over it, add --replace", err)
	}
	if !errors.Is(err, untyped.ErrOccupied) {
		return err
	}
	command := []string{"kvmap set", e.Name, browse.TypedKeyText(e.KeyType(), at.Key)}
	err = doc.Pairs(document, func(key, _ []byte) error {
		name, _, err := doc.Name(key)
		if err != nil {
			return err
		}
		if field := string(name); field != e.Key && field != e.Version {
			command = append(command, field+"=…")
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Without ErrOccupied in it, the error gets no hint that names --replace alone.
	return errs.InRecord(e.Name, at.Key, errs.New(errs.ErrExists, "%v\nto change only some fields: %s\n"+
		"to write over the whole record, add --replace: the fields that are left out become zero",
		untyped.ErrOccupied, strings.Join(command, " ")))
}
