package dump

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// ErrNoEntity says that records came with neither a schema nor Options.Entity.
var ErrNoEntity = errs.New(errs.ErrInvalid, "this is no export, so it does not say which entity its records are for")

var errAllUnknown = errs.New(errs.ErrInvalid, "the entity has none of this object's fields: if the records are inside it, take them out first")

// target is an entity that the input has records or a schema for.
type target struct {
	*untyped.Entity
	// draft says that the store did not have the entity when the import began.
	draft bool
	// created says that the import is to remove the entity if it fails, once it has declared it.
	created, declared bool
	tally             untyped.Tally
	// keys are reserved for the records that have none.
	keys autokey.Series
	// rows counts the entity's records in the input.
	rows int
	// loaded counts those that this run has been through.
	loaded int
}

// jsonSource is an export, or JSON records of Options.Entity.
type jsonSource struct{ input io.Reader }

func (jsonSource) Place(_ string, row int) string { return fmt.Sprint("line ", row) }

func (s jsonSource) Read(ctx context.Context, sink *Sink) (string, error) {
	im := sink.im
	if im.Entity != "" {
		if _, err := sink.Begin(im.Entity); err != nil {
			return "", err
		}
	}
	hash := sha256.New()
	hash.Write(DigestPrefix(im.Entity, im.Input))
	if err := sink.ReadJSON(ctx, io.TeeReader(s.input, hash), im.Input); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// DigestPrefix returns the settings that a digest of JSON covers, before the JSON itself.
func DigestPrefix(entity string, in *jsondoc.Input) []byte {
	zone := ""
	if in.Zone != nil {
		zone = in.Zone.String()
	}
	return fmt.Appendf(nil, "%q %q %t %t\n", entity, zone, in.IgnoreUnknown, in.NullAsZero)
}

// ReadJSON takes an export or, after [Sink.Begin] of Options.Entity, records of that.
func (s *Sink) ReadJSON(ctx context.Context, r io.Reader, in *jsondoc.Input) error {
	im := s.im
	im.Input = in
	lastLine := 0
	err := EachValue(ctx, r, func(v Value) error {
		lastLine = v.Line
		if v.Err != nil {
			return im.reject(atLine(v.Line, v.Err))
		}
		return im.readObject(ctx, v.Text, v.Line)
	})
	switch {
	case err != nil:
		return err
	case im.inExport:
		return errs.New(errs.ErrInvalid, "the export is cut short: it ends after line %d without its last line", lastLine)
	case im.Entity == "" && !im.sawExport:
		return ErrNoEntity
	}
	return nil
}

func (im *importer) readObject(ctx context.Context, object []byte, line int) error {
	if !isDirective(object) {
		return im.record(object, line)
	}
	if err := im.directive(ctx, object, line); err != nil {
		return atLine(line, err)
	}
	return nil
}

// isDirective reports whether an object has the member $kvmap, in any place.
func isDirective(object []byte) bool {
	if !bytes.Contains(object, []byte(`$kvmap"`)) {
		return false
	}
	var members map[string]json.RawMessage
	return json.Unmarshal(object, &members) == nil && members["$kvmap"] != nil
}

func (im *importer) directive(ctx context.Context, object []byte, line int) error {
	if im.Entity != "" {
		return errs.New(errs.ErrInvalid, "this is an export, which names its own entities: import it without naming one")
	}
	d, err := parseDirective(object)
	if err != nil {
		return err
	}
	switch {
	case d.Kind == kindBegin && !im.inExport:
		return im.beginExport(d)
	case !im.sawExport:
		return errs.New(errs.ErrInvalid,
			"the export does not begin with its first line, which has the schemas: put the lines back in their order")
	case d.Kind == kindRecords && im.inExport && im.targets[d.Entity] != nil:
		if err := im.beforeRecords(ctx, d.Entity); err != nil {
			return err
		}
		return im.startBlock(im.targets[d.Entity])
	case d.Kind == kindMsgpack && im.current != nil:
		return im.rawRecord(d.Document, line)
	case d.Kind == kindEnd && im.inExport:
		return im.endExport(ctx)
	}
	return errs.New(errs.ErrInvalid, "the export is malformed: %.20q does not belong here", d.Kind)
}

func parseDirective(object []byte) (directive, error) {
	var d directive
	err := json.Unmarshal(object, &d)
	if d.Kind == kindBegin && d.Format > newestFormat { // that explains an error better than the error does
		return directive{}, errs.New(errs.ErrUnsupported,
			"the export has format %d, and this program reads up to %d: upgrade kvmap", d.Format, newestFormat)
	}
	if err != nil {
		return directive{}, errs.New(errs.ErrInvalid, "the export is malformed: %w", err)
	}
	return d, nil
}

func (im *importer) beginExport(first directive) error {
	im.inExport = true
	im.sawExport = true
	for _, s := range first.Entities {
		if s.Entity == nil {
			return errs.New(errs.ErrInvalid, "the export is malformed: a schema is empty")
		}
		t, err := im.targetFor(s.Entity)
		if err != nil {
			return err
		}
		im.targets[s.Name] = t
		t.tally.Highest = max(t.tally.Highest, s.Counter)
	}
	im.beginSteps(first)
	return nil
}

func (im *importer) endExport(ctx context.Context) error {
	im.inExport = false
	if err := im.checkSteps(ctx); err != nil {
		return err
	}
	return im.startBlock(nil)
}

// targetFor returns the target for an entity of an export. One that the store has keeps
// its own schema.
func (im *importer) targetFor(declared *catalog.Entity) (*target, error) {
	if t := im.targets[declared.Name]; t != nil {
		return t, nil
	}
	stored, err := im.catalog.Find(declared.Name)
	if err == nil {
		if declared.Encrypted && !stored.Encrypted {
			return nil, errs.InRecord(stored.Name, nil, errs.New(errs.ErrSchema, "the export is of an encrypted entity, "+
				"and this store would keep it in clear: first register it here with the tag encrypt, or import into a new store"))
		}
		return &target{Entity: stored}, stored.CheckKeys()
	}
	if !errors.Is(err, errs.ErrNotFound) {
		return nil, err
	}
	draft, err := untyped.Draft(im.db, declared)
	if err != nil {
		return nil, err
	}
	return &target{Entity: draft, draft: true}, nil
}

// startBlock ends the open block of the input, and makes the next records those of a
// target, which may be nil.
func (im *importer) startBlock(next *target) error {
	if im.current != nil {
		if err := im.input.endBlock(im.current.Name); err != nil {
			return err
		}
	}
	im.current = next
	return nil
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
	if im.Input.IgnoreUnknown && lostAllFields(value, document) {
		return im.reject(atLine(line, errAllUnknown))
	}
	key, err := im.current.Validate(document, &im.current.tally)
	if err != nil {
		return im.reject(atLine(line, err))
	}
	return im.keep(key, document, line)
}

// lostAllFields reports whether a JSON object has members, and its document has none.
func lostAllFields(object, document []byte) bool {
	fields, _, _ := doc.MapHeader(document) // the parser has just made it
	return fields == 0 && bytes.ContainsRune(object, '"')
}

// rawRecord takes a document that an export has in msgpack.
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
const (
	blockRows  = 4000
	blockBytes = 4 << 20
)

// keep holds a valid record back until all of the input is read.
func (im *importer) keep(key, document []byte, line int) error {
	if im.readingSteps() {
		return im.keepStep(key, document)
	}
	im.input.add(row{Document: untyped.Document{Key: key, Value: document}, line: line})
	im.current.rows++
	if im.input.openRows < blockRows && len(im.input.open) < blockBytes {
		return nil
	}
	im.Progress("read", im.input.openRows)
	return im.startBlock(im.current)
}
