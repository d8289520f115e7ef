package api

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// form is the body of a request that creates or changes a record.
type form struct {
	Revision string      `json:"revision"`
	Fields   []formField `json:"fields"`
}

type formField struct {
	Name string `json:"name"`
	Editor
}

type deleted struct {
	Deleted bool `json:"deleted"`
}

// deletion is what deleting a record would do to others.
type deletion struct {
	Reaches []reach `json:"reaches"`
}

type reach struct {
	Entity  string `json:"entity"`
	Deleted int    `json:"deleted"`
	Changed int    `json:"changed"`
}

// changedError is [edit.ErrChanged] with the record as it is now.
type changedError struct {
	error
	current *record
}

func (e *changedError) Unwrap() error { return e.error }

// writing returns the handler for a write, which is refused unless writes are allowed.
func writing[T any](s *server, write func(context.Context, *request, *untyped.Entity) (T, error)) http.Handler {
	return s.handle(func(ctx context.Context, r *request, out *response) error {
		if !s.writes {
			return errReadOnly
		}
		if err := r.loadCatalog(ctx, s.db); err != nil {
			return err
		}
		e, err := r.entity()
		if err != nil {
			return err
		}
		if e.UsesPlugin() {
			return errs.InRecord(e.Name, nil, errPlugin)
		}
		result, err := write(ctx, r, e)
		if errors.Is(err, edit.ErrChanged) {
			current, _ := s.record(ctx, r) // without it, the error still says what happened
			return &changedError{error: err, current: current}
		}
		if err != nil {
			return err
		}
		return send(out, http.StatusOK, result)
	})
}

// readForm returns the body's revision, and its fields as the words FIELD=VALUE.
func (r *request) readForm(e *untyped.Entity) (revision string, words []string, _ error) {
	body, err := io.ReadAll(io.LimitReader(r.body, maxBody+1))
	if err != nil {
		return "", nil, err
	}
	if len(body) > maxBody {
		return "", nil, errs.New(errs.ErrTooLarge, "the body is larger than the limit of %d MiB: use the command line", maxBody>>20)
	}
	var f form
	if err := json.Unmarshal(body, &f, json.RejectUnknownMembers(true)); err != nil {
		return "", nil, errs.New(errs.ErrInvalid, "the body is malformed: %w", err)
	}
	for _, field := range f.Fields {
		_, t, err := e.Type.Lookup(field.Name)
		if err != nil {
			return "", nil, errs.InRecord(e.Name, nil, err)
		}
		value, err := field.word(t)
		if err != nil {
			return "", nil, errs.InRecord(e.Name, nil, errs.InField(field.Name, err))
		}
		words = append(words, field.Name+"="+value)
	}
	return f.Revision, words, nil
}

// word returns the input as the command line takes a value of type t.
func (e Editor) word(t *shape.Type) (string, error) {
	if e.Input == nil {
		return "null", nil
	}
	kind := t.Target().Kind
	isString := kind == shape.String || kind == shape.Text
	switch {
	case e.Format != "" && e.Format != asText && e.Format != asJSON:
		return "", errs.New(errs.ErrInvalid, "the format must be %s or %s", asText, asJSON)
	case isString && e.Format == asJSON:
		return "", errs.New(errs.ErrInvalid, "a string is given as %s", asText)
	case isString, kind == shape.Bytes, kind == shape.Binary: // "null" is text, and base64 too
		quoted, err := jsontext.AppendQuote(nil, *e.Input)
		return string(quoted), err
	}
	return *e.Input, nil
}

func createRecord(ctx context.Context, r *request, e *untyped.Entity) (*record, error) {
	_, words, err := r.readForm(e)
	if err != nil {
		return nil, err
	}
	assignments, err := browse.ReadAssignments(new(jsondoc.Input), e, words)
	if err != nil {
		return nil, err
	}
	document, err := assignments.Apply(doc.Zero(e.Type))
	if err != nil {
		return nil, err
	}
	text, err := jsondoc.Append(nil, e.Type, document)
	if err != nil {
		return nil, err
	}
	result, err := edit.Apply(ctx, r.catalog, edit.Request{Op: edit.Put, Entity: e.Name, Record: string(text)})
	if errors.Is(err, errs.ErrExists) {
		return nil, withoutFlags(e, err)
	}
	if err != nil {
		return nil, err
	}
	return afterWrite(ctx, r, e, *result.Written)
}

// withoutFlags rewords the error for a key that is taken, which advises flags of the command line.
func withoutFlags(e *untyped.Entity, err error) error {
	at, placed := errors.AsType[*errs.Error](err)
	if !placed || at.Field != "" { // a unique value is taken
		return err
	}
	return &errs.Error{Entity: e.Name, Key: at.Key, Field: e.Key, Err: untyped.ErrOccupied}
}

func changeRecord(ctx context.Context, r *request, e *untyped.Entity) (*record, error) {
	key, err := r.keyWord()
	if err != nil {
		return nil, err
	}
	revision, words, err := r.readForm(e)
	if err != nil {
		return nil, err
	}
	if revision == "" {
		return nil, errNoRevision
	}
	result, err := edit.Apply(ctx, r.catalog, edit.Request{Op: edit.Set, Entity: e.Name, Keys: []string{key}, Fields: words, IfRevision: revision})
	if err != nil {
		return nil, err
	}
	return afterWrite(ctx, r, e, *result.Written)
}

var errPlugin = errs.New(errs.ErrUnsupported, "only Go code can change the records of a plugin codec")

var errNoRevision = errs.New(errs.ErrInvalid, "the revision is missing: give that of the record as it was read")

// afterWrite returns a record that was written. It reads it again, since the revision is that of
// the document as a read gives it, and goes by what was written if someone has deleted it already.
func afterWrite(ctx context.Context, r *request, e *untyped.Entity, written untyped.Document) (*record, error) {
	if found, err := e.Get(ctx, [][]byte{written.Key}); err == nil {
		written = found[0]
	}
	rec, err := newRecord(ctx, r.catalog, e, written)
	if err != nil {
		return nil, errs.New(errs.ErrUnknownOutcome, "the record was written, but cannot be shown: %v", err)
	}
	return rec, nil
}

func previewDeletion(ctx context.Context, r *request, e *untyped.Entity) (deletion, error) {
	result, err := r.delete(ctx, e, edit.Request{Preview: true})
	var preview deletion
	for _, c := range result.Cascades {
		preview.Reaches = append(preview.Reaches, reach{Entity: c.Entity, Deleted: c.Deleted, Changed: c.Unlinked})
	}
	return preview, err
}

func deleteRecord(ctx context.Context, r *request, e *untyped.Entity) (deleted, error) {
	revision := r.params.Get("revision")
	if revision == "" {
		if err := r.requireDamaged(ctx, e); err != nil {
			return deleted{}, err
		}
	}
	_, err := r.delete(ctx, e, edit.Request{IfRevision: revision, Cascade: r.params.Get("cascade") == "true"})
	return deleted{Deleted: true}, err
}

// requireDamaged refuses a record that can be read, and so has a revision.
func (r *request) requireDamaged(ctx context.Context, e *untyped.Entity) error {
	key, err := r.key(e)
	if err != nil {
		return err
	}
	_, err = e.Get(ctx, [][]byte{key})
	switch {
	case err == nil:
		return errNoRevision
	case errors.Is(err, errs.ErrCorrupt):
		return nil
	}
	return err
}

// delete applies a deletion, which has only its options, to the request's record.
func (r *request) delete(ctx context.Context, e *untyped.Entity, deletion edit.Request) (edit.Result, error) {
	key, err := r.keyWord()
	if err != nil {
		return edit.Result{}, err
	}
	deletion.Op = edit.Delete
	deletion.Entity = e.Name
	deletion.Keys = []string{key}
	result, err := edit.Apply(ctx, r.catalog, deletion)
	if err == nil && result.Deleted == 0 {
		return edit.Result{}, errs.InRecord(e.Name, key, errs.ErrNotFound)
	}
	return result, err
}
