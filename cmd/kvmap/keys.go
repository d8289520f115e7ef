package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/keyfile"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/rekey"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
)

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen FILE",
		Short: "Write a new encryption key to a new file",
		Long: `Write a random encryption key, in hex, to a new file that only its owner can read.
Keep a copy elsewhere: records cannot be read once their key is lost.`,
		Example: "  kvmap keygen app.key\n  kvmap query patients --key-file app.key",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return keyfile.Create(args[0]) },
	}
}

func (a *app) rekeyCommand() *cobra.Command {
	var lost []string
	cmd := &cobra.Command{
		Use:   "rekey",
		Short: "Move all encrypted records to the first key, so that the others can be dropped",
		Long: `Rewrite the records that are under another key than the first, and then take those
keys out of the catalog. Give every program the new key first. They need not stop.
If it is interrupted, run it again.

Changes in a log, backups, and old bytes in the store's files stay under the old keys.
For the old bytes, see compact.`,
		Example: "  kvmap keygen new.key\n  cat new.key old.key | kvmap rekey --key-file /dev/stdin",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.Keys == nil {
				return fmt.Errorf("%w: %s", rekey.ErrNoKeys, cmdenv.KeyHint)
			}
			var rewritten int
			err := a.WithScanProgress(cmd.Context(), cmdenv.Writing, func(db *core.DB, _ untyped.Catalog) (err error) {
				if err := giveUpKeys(cmd.Context(), db, lost); err != nil {
					return err
				}
				rewritten, err = rekey.All(cmd.Context(), db)
				return err
			})
			if err != nil {
				return err
			}
			return cmdenv.Report(&a.Env, map[string]int{"rewritten": rewritten}, "rewrote %s: all are under the first key", cmdenv.Counted(rewritten, "record"))
		},
	}
	cmd.Flags().StringSliceVar(&lost, "lost", nil, "first give up the lost key with this `ID`, so that the records under other keys can be used")
	return cmd
}

func giveUpKeys(ctx context.Context, db *core.DB, texts []string) error {
	ids := make([]crypt.KeyID, len(texts))
	for i, text := range texts {
		if ids[i].UnmarshalText([]byte(text)) != nil { // the text is not shown, since it may be a key
			return errs.New(errs.ErrInvalid, "--lost takes the 16 hexadecimal digits of a key's ID, as an error shows them")
		}
	}
	for _, id := range ids {
		if err := rekey.GiveUp(ctx, db, id); err != nil {
			return err
		}
	}
	return nil
}
