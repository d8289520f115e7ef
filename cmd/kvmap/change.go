package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/browse"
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
			record, err := argumentOrInput(cmd, args[1:])
			if err != nil {
				return err
			}
			return a.withEntity(cmd.Context(), writing, args[0], func(all untyped.Catalog, u *untyped.Entity) error {
				document, err := dump.One(strings.NewReader(record), &a.input, u.Type)
				if err != nil {
					return err
				}
				written, err := u.Put(cmd.Context(), document, replace)
				if err != nil && !replace {
					return explainTakenKey(u, document, err)
				}
				if err != nil {
					return err
				}
				return a.show(cmd.Context(), all, u, nil, written)
			})
		},
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "write over the record that has the key, whole")
	return cmd
}

// explainTakenKey says how to get past the error of a put without --replace.
func explainTakenKey(u *untyped.Entity, document []byte, err error) error {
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
	command := []string{"kvmap set", u.Name, browse.TypedKeyText(u.KeyType(), at.Key)}
	unread := doc.Pairs(document, func(key, _ []byte) error {
		name, _, err := doc.Name(key)
		if field := string(name); field != u.Key && field != u.Version {
			command = append(command, field+"=…")
		}
		return err
	})
	if unread != nil {
		return unread
	}
	// Without ErrOccupied in it, the error gets no hint that names --replace alone.
	return errs.InRecord(u.Name, at.Key, errs.New(errs.ErrExists, "%v\nto change only some fields: %s\n"+
		"to write over the whole record, add --replace: the fields that are left out become zero", untyped.ErrOccupied, strings.Join(command, " ")))
}

// argumentOrInput reads all of the input before the store is opened, which the
// other end of a pipe may still hold.
func argumentOrInput(cmd *cobra.Command, args []string) (string, error) {
	if len(args) > 0 && args[0] != "-" {
		return args[0], nil
	}
	text, err := io.ReadAll(io.LimitReader(interruptible(cmd.Context(), cmd.InOrStdin()), int64(dump.MaxValue)))
	return string(text), err
}

// interruptible returns a reader that ctx ends, even while it waits for input.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}

func (a *app) deleteCommand() *cobra.Command {
	var cascade bool
	cmd := &cobra.Command{
		Use:               "delete ENTITY KEY...",
		Short:             "Delete the records with some keys, all or none",
		Example:           "  kvmap delete users 42 43\n  kvmap delete film 7 --cascade",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.delete(cmd.Context(), args[0], args[1:], cascade)
		},
	}
	cmd.Flags().BoolVar(&cascade, "cascade", false, "let ondelete=cascade and ondelete=unlink change other records")
	return cmd
}

func (a *app) delete(ctx context.Context, entity string, words []string, cascade bool) error {
	return a.withEntity(ctx, writing, entity, func(_ untyped.Catalog, u *untyped.Entity) error {
		keys, err := browse.Keys(&a.input, u, words)
		if err != nil {
			return err
		}
		n, err := u.Delete(ctx, keys, cascade)
		if err != nil {
			return err
		}
		return report(a, map[string]int{"deleted": n}, "deleted %s", counted(n, "record"))
	})
}
