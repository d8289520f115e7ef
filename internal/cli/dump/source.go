package dump

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Source is the input of an import, in any format.
type Source interface {
	// Read gives all of the input to a sink. It returns a digest of the input and of the
	// settings that decide its records, by which a later run recognizes the same import.
	// Input with one digest must give the same records, in the same order.
	Read(ctx context.Context, sink *Sink) (digest string, err error)
	// Place names a row in an error, as in "line 7". The number comes last.
	Place(entity string, row int) string
}

// Sink checks the records of a Source, and holds them back until all are read.
type Sink struct{ im *importer }

// ErrEntityExists says that an import was to create an entity that the store has.
var ErrEntityExists = errors.New("the store has this entity already")

// Create adds an entity that the import declares before it writes, and removes again if
// it fails. The store may have it only as an interrupted run of the import left it.
func (s *Sink) Create(ctx context.Context, declared *catalog.Entity) error {
	if s.im.targets[declared.Name] != nil {
		return errs.New(errs.ErrInvalid, "the input has two entities named %s", declared.Name)
	}
	t, err := s.im.targetFor(declared)
	if err != nil {
		return err
	}
	if !t.draft {
		if err := s.im.requireLeftOver(ctx, t, declared); err != nil {
			return err
		}
	}
	t.created = true
	s.im.targets[declared.Name] = t
	return nil
}

// requireLeftOver returns ErrEntityExists, unless a run that was killed may have declared
// a stored entity. One that was killed before it saved its state has written no record.
func (im *importer) requireLeftOver(ctx context.Context, t *target, declared *catalog.Entity) error {
	if slices.ContainsFunc(im.unfinished, func(s *untyped.ImportState) bool { return s.Entities[t.Name] != nil }) {
		return nil // earlierRun compares the digests
	}
	records, err := im.db.Store.Count(ctx, stores.Range{Space: t.Name})
	if err != nil {
		return err
	}
	merged, err := catalog.Merge(t.Entity.Entity, declared)
	if records > 0 || err != nil || merged.Changed || !slices.Equal(fieldNames(t.Entity.Entity), fieldNames(declared)) {
		return errs.InRecord(t.Name, nil, errs.New(errs.ErrExists, "%w", ErrEntityExists))
	}
	return nil
}

func fieldNames(e *catalog.Entity) (names []string) {
	for _, f := range e.Type.Fields {
		names = append(names, f.Name)
	}
	return names
}

// Begin makes the records that follow those of an entity, which the store has or
// [Sink.Create] has added. It returns that entity.
func (s *Sink) Begin(name string) (*catalog.Entity, error) {
	t := s.im.targets[name]
	if t == nil {
		stored, err := s.im.catalog.Find(name)
		if err != nil {
			return nil, err
		}
		if err := stored.CheckKeys(); err != nil {
			return nil, err
		}
		t = &target{Entity: stored}
		s.im.targets[name] = t
	}
	return t.Entity.Entity, s.im.startBlock(t)
}

// Add takes a record, as a msgpack map from stored field names to values of the fields'
// types. It keeps no reference to the document. Rows count from 1.
func (s *Sink) Add(document []byte, row int) error {
	key, err := s.im.current.Validate(document, &s.im.current.tally)
	if err != nil {
		return s.Reject(row, err)
	}
	return s.im.keep(key, document, row)
}

// RaiseCounter keeps the current entity from giving out the auto keys up to highest.
func (s *Sink) RaiseCounter(highest uint64) {
	s.im.current.tally.Highest = max(s.im.current.tally.Highest, highest)
}

// MaxKey returns the store's limit on the bytes of a key.
func (s *Sink) MaxKey() int { return s.im.db.Capabilities.MaxKey }

// Progress reports that a stage of reading has done n more records.
func (s *Sink) Progress(stage string, n int) { s.im.Progress(stage, n) }

// Reject reports a row that cannot become a record. It returns nil if the import goes on
// without it, and otherwise the error for Read to return.
func (s *Sink) Reject(row int, err error) error {
	return s.im.reject(s.im.atRow(s.im.current.Name, row, err))
}

func (im *importer) atRow(entity string, row int, err error) error {
	return fmt.Errorf("%s: %w", im.source.Place(entity, row), err)
}
