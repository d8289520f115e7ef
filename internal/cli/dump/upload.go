package dump

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// An upload takes a source from the command that has read it to the program that has the
// store. It is a gob stream: a manifest, and then the blocks of records.

type manifest struct {
	Digest   string
	Entities []uploadedEntity
	Exports  []uploadedSteps
	Blocks   int
}

type uploadedEntity struct {
	// Schema is the catalog entry that the documents were made for, in JSON.
	Schema []byte
	// Draft and Created are those of the target.
	Draft, Created bool
	Highest        uint64
	// Place is what comes before the number of a row, in an error.
	Place string
}

// uploadedSteps is a [migration.Migrated] with its schemas in JSON.
type uploadedSteps struct {
	History migration.History
	Steps   []untyped.Document
	Schemas []byte
	Retired migration.Retired
}

type uploadedBlock struct {
	Entity    string
	Documents [][]byte
	Rows      []int
}

// Pack reads and checks all of a source as [ImportFrom] does, and then writes it to w, for
// an [Upload]. It only reads db. It returns how many records it has skipped.
func Pack(ctx context.Context, db *core.DB, source Source, opts Options, w io.Writer) (skipped int, _ error) {
	im, err := newImporter(db, source, opts)
	if err != nil {
		return 0, err
	}
	defer im.close()
	if err := im.pack(ctx, gob.NewEncoder(w)); err != nil {
		return 0, fmt.Errorf("%w\n%w", err, ErrNothingImported)
	}
	return im.Skipped, nil
}

func (im *importer) pack(ctx context.Context, encoder *gob.Encoder) error {
	digest, err := im.read(ctx)
	if err != nil {
		return err
	}
	m, err := im.manifest(digest)
	if err != nil {
		return err
	}
	if err := encoder.Encode(m); err != nil {
		return err
	}
	for _, b := range im.input.blocks {
		documents, err := im.incoming(b)
		if err != nil {
			return err
		}
		packed := uploadedBlock{Entity: b.entity}
		for _, d := range documents {
			packed.Documents = append(packed.Documents, d.Value)
			packed.Rows = append(packed.Rows, d.Line)
		}
		if err := encoder.Encode(packed); err != nil {
			return err
		}
		im.Progress("sent", len(documents))
	}
	return nil
}

func (im *importer) manifest(digest string) (manifest, error) {
	m := manifest{Digest: digest, Blocks: len(im.input.blocks)}
	for _, name := range slices.Sorted(maps.Keys(im.targets)) {
		t := im.targets[name]
		schema, err := json.Marshal(t.Entity.Entity)
		if err != nil {
			return m, err
		}
		m.Entities = append(m.Entities, uploadedEntity{
			Schema:  schema,
			Draft:   t.draft,
			Created: t.created,
			Highest: t.tally.Highest,
			Place:   strings.TrimSuffix(im.source.Place(name, 1), "1"),
		})
	}
	for _, export := range im.exports {
		schemas, err := json.Marshal(export.Schemas)
		if err != nil {
			return m, err
		}
		m.Exports = append(m.Exports, uploadedSteps{History: export.History, Steps: export.Steps, Schemas: schemas, Retired: export.Retired})
	}
	return m, nil
}

// Upload is the [Source] for what [Pack] has written. It is held in a temporary file.
type Upload struct {
	file     *tempFile
	decoder  *gob.Decoder
	manifest manifest
	places   map[string]string
}

// NewUpload returns an empty one, which the caller must close.
func NewUpload() (*Upload, error) {
	file, err := newTempFile()
	if err != nil {
		return nil, err
	}
	return &Upload{file: file, places: map[string]string{}}, nil
}

// Write appends to the upload.
func (u *Upload) Write(p []byte) (int, error) { return u.file.Write(p) }

// Size returns the bytes that have been written.
func (u *Upload) Size() int64 { return u.file.size }

// Close deletes the file.
func (u *Upload) Close() { u.file.close() }

// Finish ends the writing, and must come before Read. It reports whether the upload has new entities.
func (u *Upload) Finish() (declares bool, _ error) {
	u.decoder = gob.NewDecoder(io.NewSectionReader(u.file, 0, u.file.size))
	if err := u.decoder.Decode(&u.manifest); err != nil {
		return false, errMalformedUpload(err)
	}
	return slices.ContainsFunc(u.manifest.Entities, func(e uploadedEntity) bool { return e.Draft || e.Created }), nil
}

func errMalformedUpload(cause error) error {
	return errs.New(errs.ErrInvalid, "the upload is malformed: %v", cause)
}

// Place implements [Source].
func (u *Upload) Place(entity string, row int) string { return fmt.Sprint(u.places[entity], row) }

// Read implements [Source]. It checks everything again, since the store may have changed meanwhile.
func (u *Upload) Read(ctx context.Context, sink *Sink) (digest string, _ error) {
	for _, e := range u.manifest.Entities {
		if err := u.readEntity(ctx, sink, e); err != nil {
			return "", err
		}
	}
	for _, steps := range u.manifest.Exports {
		export := &migration.Migrated{History: steps.History, Steps: steps.Steps, Retired: steps.Retired}
		if err := json.Unmarshal(steps.Schemas, &export.Schemas); err != nil {
			return "", errMalformedUpload(err)
		}
		if err := migration.CanImport(ctx, sink.im.db, export); err != nil {
			return "", err
		}
		sink.im.exports = append(sink.im.exports, export)
	}
	for range u.manifest.Blocks {
		if err := u.readBlock(ctx, sink); err != nil {
			return "", err
		}
	}
	return u.manifest.Digest, nil
}

func (u *Upload) readEntity(ctx context.Context, sink *Sink, e uploadedEntity) error {
	seen := new(catalog.Entity)
	if err := json.Unmarshal(e.Schema, seen); err != nil {
		return errMalformedUpload(err)
	}
	u.places[seen.Name] = e.Place
	declared := seen
	if !e.Draft {
		declared = untyped.Declaration(seen)
	}
	switch {
	case e.Created:
		if err := sink.Create(ctx, declared); err != nil {
			return err
		}
	case e.Draft:
		t, err := sink.im.targetFor(declared)
		if err != nil {
			return err
		}
		sink.im.targets[seen.Name] = t
	}
	current, err := sink.Begin(seen.Name)
	if err != nil {
		return err
	}
	sink.RaiseCounter(e.Highest)
	return requireSameType(seen, current)
}

// requireSameType refuses the documents of an entity that has changed since they were made.
func requireSameType(seen, current *catalog.Entity) error {
	seenType, err := json.Marshal(seen.Type)
	if err != nil {
		return err
	}
	currentType, err := json.Marshal(current.Type)
	if err != nil {
		return err
	}
	if seen.Epoch != current.Epoch || !bytes.Equal(seenType, currentType) {
		return errs.InRecord(seen.Name, nil, errs.New(errs.ErrConflict, "its schema changed while the input was read: run the import again"))
	}
	return nil
}

func (u *Upload) readBlock(ctx context.Context, sink *Sink) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var b uploadedBlock
	if err := u.decoder.Decode(&b); err != nil {
		return errMalformedUpload(err)
	}
	if len(b.Rows) != len(b.Documents) {
		return errMalformedUpload(io.ErrUnexpectedEOF)
	}
	entity, err := sink.Begin(b.Entity)
	if err != nil {
		return err
	}
	var scratch []byte
	for i, document := range b.Documents {
		scratch, err = doc.Normalize(scratch[:0], entity.Type, document)
		if err != nil {
			return sink.im.atRow(b.Entity, b.Rows[i], err)
		}
		if err := sink.Add(document, b.Rows[i]); err != nil {
			return err
		}
	}
	return nil
}
