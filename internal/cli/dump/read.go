package dump

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// ErrNoEntity says that records came with neither a schema nor Options.Entity.
var ErrNoEntity = errs.New(errs.ErrInvalid, "this is no export, so it does not say which entity its records are for")

var errAllUnknown = errs.New(errs.ErrInvalid, "the entity has none of this object's fields: if the records are inside it, take them out first")

// target is an entity that the input has records or a schema for.
type target struct {
	*untyped.Entity
	tally untyped.Tally
	draft bool
	keys  autokey.Series
	// rows counts the entity's records in the input, and loaded those that this run has been through.
	rows, loaded int
}

// read checks all of the input and spools it. It writes nothing to the store.
func (im *importer) read(ctx context.Context, r io.Reader) error {
	for input := newValues(r); ctx.Err() == nil; {
		value, line, err := input.next()
		switch {
		case errors.Is(err, errNoObject):
			err = im.reject(err)
		case errors.Is(err, io.EOF) && im.inExport:
			return errs.New(errs.ErrInvalid, "the export is cut short: it ends after line %d without its last line", input.line)
		case errors.Is(err, io.EOF) && input.empty():
			return errs.New(errs.ErrInvalid, "the input is empty")
		case errors.Is(err, io.EOF) && im.Entity == "" && !im.sawExport:
			return ErrNoEntity
		case errors.Is(err, io.EOF):
			return im.turnTo(nil)
		case err != nil:
		case isDirective(value):
			if err = im.directive(ctx, value, line); err != nil {
				err = atLine(line, err)
			}
		default:
			err = im.record(value, line)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// isDirective reports whether an object has the member $kvmap, in any place.
func isDirective(object []byte) bool {
	if !bytes.Contains(object, []byte(`$kvmap"`)) {
		return false
	}
	var members map[string]json.RawMessage
	return json.Unmarshal(object, &members) == nil && members["$kvmap"] != nil
}

func (im *importer) directive(ctx context.Context, value []byte, line int) error {
	var d directive
	switch err := json.Unmarshal(value, &d); {
	case im.Entity != "":
		return errs.New(errs.ErrInvalid, "this is an export, which names its own entities: import it without naming one")
	case d.Kind == begin && d.Format > format:
		return errs.New(errs.ErrUnsupported, "the export has format %d, and this program reads up to %d: upgrade kvmap", d.Format, format)
	case err != nil:
		return errs.New(errs.ErrInvalid, "the export is malformed: %w", err)
	case d.Kind == begin && !im.inExport:
		im.inExport = true
		im.sawExport = true
		if err := im.learn(d.Entities); err != nil {
			return err
		}
		im.beginSteps(d)
		return nil
	case !im.sawExport:
		return errs.New(errs.ErrInvalid, "the export does not begin with its first line, which has the schemas: put the lines back in their order")
	case d.Kind == records && im.inExport && im.targets[d.Entity] != nil:
		if err := im.beforeRecords(ctx, d.Entity); err != nil {
			return err
		}
		return im.turnTo(im.targets[d.Entity])
	case d.Kind == msgpack && im.current != nil:
		return im.rawRecord(d.Document, line)
	case d.Kind == end && im.inExport:
		im.inExport = false
		if err := im.checkSteps(ctx); err != nil {
			return err
		}
		return im.turnTo(nil)
	}
	return errs.New(errs.ErrInvalid, "the export is malformed: %.20q does not belong here", d.Kind)
}

// learn notes an export's schemas. An entity that the store has keeps its own.
func (im *importer) learn(schemas []schema) error {
	for _, s := range schemas {
		if s.Entity == nil {
			return errs.New(errs.ErrInvalid, "the export is malformed: a schema is empty")
		}
		t := im.targets[s.Name]
		if t == nil {
			u, err := im.catalog.Find(s.Name)
			t = (&target{Entity: u, draft: err != nil})
			if t.draft {
				if t.Entity, err = untyped.Draft(im.db, s.Entity); err != nil {
					return err
				}
			}
			im.targets[s.Name] = t
		}
		t.tally.Highest = max(t.tally.Highest, s.Counter)
	}
	return nil
}

func (im *importer) turnTo(next *target) (err error) {
	if im.current != nil {
		err = im.input.endBlock(im.current.Name)
	}
	im.current = next
	im.rows = 0
	return err
}

func (im *importer) record(value []byte, line int) error {
	if im.current == nil {
		return atLine(line, ErrNoEntity)
	}
	document, offset, err := im.Input.Parse(im.scratch[:0], im.current.Type, value)
	im.scratch = document
	if err != nil {
		return im.reject(atLine(line+newlines(value[:offset]), err))
	}
	if n, _, _ := doc.MapHeader(document); n == 0 && im.Input.IgnoreUnknown && bytes.ContainsRune(value, '"') {
		return im.reject(atLine(line, errAllUnknown))
	}
	key, err := im.current.Validate(document, &im.current.tally)
	if err != nil {
		return im.reject(atLine(line, err))
	}
	return im.keep(key, document, line)
}

func (im *importer) rawRecord(document []byte, line int) error {
	if _, err := doc.Normalize(nil, im.current.Type, document); err != nil {
		return err
	}
	key, err := im.current.Validate(document, &im.current.tally)
	if err != nil {
		return err
	}
	return im.keep(key, document, line)
}

// The size at which a block of the input ends.
const blockRows, blockBytes = 4000, 4 << 20

func (im *importer) keep(key, document []byte, line int) error {
	if im.readingSteps() {
		return im.keepStep(key, document)
	}
	im.input.add(row{untyped.Document{Key: key, Value: document}, line, 0})
	im.current.rows++
	im.rows++
	if im.rows < blockRows && len(im.input.open) < blockBytes {
		return nil
	}
	im.Progress("read", im.rows)
	return im.turnTo(im.current)
}
