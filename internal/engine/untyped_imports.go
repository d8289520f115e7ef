package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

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
	Saves      int                    `json:"saves"`
	Replace    bool                   `json:"replace,omitempty"`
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
	Keyless uint64   `json:"keyless,omitempty"`
	Keys    AutoKeys `json:"keys"`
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
func (db *DB) Imports(ctx context.Context) (all []*ImportState, err error) {
	err = txn.Each(ctx, db.store, stores.Range{Space: importSpace}, func(e stores.Entry) error {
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

// SaveImport stores the state of an import if it is that of the given owner, or
// with no owner, if there is none.
func (db *DB) SaveImport(ctx context.Context, s *ImportState, owner string) error {
	s.Saves++
	payload, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return db.changeImport(ctx, s.Digest, owner, func(tx *txn.Tx, key []byte) {
		tx.Put(importSpace, key, importSealer.Append(nil, key, record.Record{Codec: record.JSON, Payload: payload}), 0)
	})
}

// ForgetImport deletes the state of an import, unless it has another owner by now.
func (db *DB) ForgetImport(ctx context.Context, s *ImportState) error {
	return db.changeImport(ctx, s.Digest, s.Owner, func(tx *txn.Tx, key []byte) { tx.Delete(importSpace, key) })
}

// ForgetImports deletes the state of every import, damaged or not.
func (db *DB) ForgetImports(ctx context.Context) error { return db.store.DropSpace(ctx, importSpace) }

func (db *DB) changeImport(ctx context.Context, digest, owner string, change func(tx *txn.Tx, key []byte)) error {
	key := catalog.Key(digest)
	return db.runner.Run(ctx, func(tx *txn.Tx) error {
		e, found, err := tx.One(ctx, importSpace, key)
		if err != nil {
			return err
		}
		stored := new(ImportState)
		if found {
			stored, err = decodeImport(e)
		}
		if err != nil {
			return err
		}
		if stored.Owner != owner {
			return ErrImportTakenOver
		}
		change(tx, key)
		return nil
	})
}
