package untyped

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// importSpace has the state of each unfinished import, under its digest.
const importSpace = "$imports"

var importSealer = record.NewSealer(importSpace)

// ImportState is what the store knows of an import, from before its first write
// until it is finished or taken back.
type ImportState struct {
	// Digest identifies the input and the way that it is read.
	Digest string `json:"digest"`
	// Source names the input for people.
	Source string `json:"source,omitempty"`
	// Owner is random text of the run that may save the state.
	Owner string `json:"owner"`
	// Saves rises while that run is alive.
	Saves int `json:"saves"`
	// Replace says that one of the runs was allowed to write over records.
	Replace bool `json:"replace,omitempty"`
	// TakingBack says that a run has failed, and has begun to undo its writes.
	TakingBack bool                   `json:"takingBack,omitempty"`
	Entities   map[string]*ImportPart `json:"entities"`
}

// ImportPart is the rows that an import has for one entity.
type ImportPart struct {
	Rows int `json:"rows"`
	// Done counts the first rows, which a run has been through. It may have
	// written later ones too.
	Done int `json:"done"`
	// Keyless is how many of the rows take one of Keys.
	Keyless uint64         `json:"keyless,omitempty"`
	Keys    autokey.Series `json:"keys"`
	// Epoch is that of the entity's catalog entry when the import began.
	Epoch uint64 `json:"epoch,omitempty"`
}

// Names returns the import's entities, in order.
func (s *ImportState) Names() []string { return slices.Sorted(maps.Keys(s.Entities)) }

// String says which import it is, and how far it has come.
func (s *ImportState) String() string {
	subject := "an import"
	if s.Source != "" {
		subject += " of " + s.Source
	}
	subject += " into " + strings.Join(s.Names(), ", ")
	if s.TakingBack {
		return subject + " failed, and has not taken back all of its records"
	}
	done := 0
	rows := 0
	for _, part := range s.Entities {
		done += part.Done
		rows += part.Rows
	}
	return fmt.Sprintf("%s has not finished (%d or more of %d records are written)", subject, done, rows)
}

func decodeImport(e stores.Entry) (*ImportState, error) {
	rec, err := importSealer.Open(e.Key, e.Value)
	if err != nil {
		return nil, errs.New(errs.ErrCorrupt, "in the state of an import, %w: abandon the import", err)
	}
	state := new(ImportState)
	if err := json.Unmarshal(rec.Payload, state); err != nil {
		return nil, errs.New(errs.ErrCorrupt, "the state of an import is malformed (%w): abandon the import", err)
	}
	return state, nil
}

// Imports returns the imports that are under way or were interrupted.
func Imports(ctx context.Context, db *core.DB) (all []*ImportState, err error) {
	err = txn.Each(ctx, db.Store, stores.Range{Space: importSpace}, func(e stores.Entry) error {
		state, err := decodeImport(e)
		if err != nil {
			return err
		}
		all = append(all, state)
		return nil
	})
	return all, err
}

// ErrImportTakenOver says that an import's state is no longer the caller's to change.
var ErrImportTakenOver = errs.New(errs.ErrConflict, "another process has taken this import over, or abandoned it")

// SaveImport stores the state of an import, if the stored state has the given owner.
// For the owner "", there must be no stored state.
func SaveImport(ctx context.Context, db *core.DB, s *ImportState, owner string) error {
	s.Saves++
	payload, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return changeImport(ctx, db, s.Digest, owner, func(tx *core.Tx, key []byte) {
		tx.Put(importSpace, key, importSealer.Append(nil, key, record.Record{Codec: record.JSON, Payload: payload}), 0)
	})
}

// ForgetImport deletes the state of an import, unless it has another owner by now.
func ForgetImport(ctx context.Context, db *core.DB, s *ImportState) error {
	return changeImport(ctx, db, s.Digest, s.Owner, func(tx *core.Tx, key []byte) { tx.Delete(importSpace, key) })
}

// ForgetImports deletes the state of every import, damaged or not.
func ForgetImports(ctx context.Context, db *core.DB) error {
	return db.Store.DropSpace(ctx, importSpace)
}

func changeImport(ctx context.Context, db *core.DB, digest, owner string, change func(tx *core.Tx, key []byte)) error {
	key := catalog.Key(digest)
	return db.Run(ctx, func(tx *core.Tx) error {
		e, found, err := tx.GetOne(ctx, importSpace, key)
		if err != nil {
			return err
		}
		storedOwner := ""
		if found {
			stored, err := decodeImport(e)
			if err != nil {
				return err
			}
			storedOwner = stored.Owner
		}
		if storedOwner != owner {
			return ErrImportTakenOver
		}
		change(tx, key)
		return nil
	})
}
