package api

import (
	"context"
	"unicode/utf8"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// The ways in which a value is written in an editor.
const (
	// asText is a string as it is, and any other scalar as on the command line.
	asText = "text"
	asJSON = "json"
)

type record struct {
	Entity   string `json:"entity"`
	Key      string `json:"key"`
	Label    string `json:"label,omitempty"`
	Revision string `json:"revision"`
	// Size is that of the document, in bytes.
	Size      int           `json:"size"`
	Fields    []recordField `json:"fields"`
	Refs      []reference   `json:"refs"`
	Referrers []referrer    `json:"referrers"`
	// JSON is the whole record, unless it is large or JSON cannot hold it.
	JSON string `json:"json,omitempty"`
}

type recordField struct {
	Name string  `json:"name"`
	Text *string `json:"text"`
	Cut  bool    `json:"cut,omitzero"`
	// Editor is nil for a value that an editor could not give back as it is.
	*Editor
}

// Editor is a value as a form has it.
type Editor struct {
	// Input is nil for nil.
	Input  *string `json:"input"`
	Format string  `json:"format"`
}

// reference is the records that one field refers to.
type reference struct {
	Field  string `json:"field"`
	Entity string `json:"entity"`
	Links  []link `json:"links"`
	// More counts those beyond maxLinks.
	More int `json:"more"`
}

// referrer says how to find the records that refer to one by some field. The page counts
// and lists them apart, since without an index that takes a scan.
type referrer struct {
	Entity  string `json:"entity"`
	Field   string `json:"field"`
	Indexed bool   `json:"indexed"`
	Where   string `json:"where"`
}

func (*server) record(ctx context.Context, r *request) (*record, error) {
	e, err := r.entity()
	if err != nil {
		return nil, err
	}
	key, err := r.key(e)
	if err != nil {
		return nil, err
	}
	found, err := e.Get(ctx, [][]byte{key})
	if err != nil {
		return nil, err
	}
	return newRecord(ctx, r.catalog, e, found[0])
}

func newRecord(ctx context.Context, all untyped.Catalog, e *untyped.Entity, d untyped.Document) (*record, error) {
	key, err := keyText(e, d.Key)
	if err != nil {
		return nil, err
	}
	rec := &record{
		Entity:    e.Name,
		Key:       key,
		Label:     label(e.Type, labelFields(e), d.Value),
		Revision:  edit.Revision(d.Value),
		Size:      len(d.Value),
		Referrers: referrersOf(all, e, d.Key),
	}
	rec.Fields, err = recordFields(e.Type, d.Value)
	if err != nil {
		return nil, e.Fail(d.Key, err)
	}
	rec.Refs, err = referencesOf(ctx, all, e, d)
	if err != nil {
		return nil, err
	}
	if len(d.Value) <= maxRendered {
		if text, err := jsondoc.Append(nil, e.Type, d.Value); err == nil {
			rec.JSON = string(text)
		}
	}
	return rec, nil
}

func recordFields(t *shape.Type, document []byte) ([]recordField, error) {
	names := browse.Fields(t)
	values, err := fieldValues(t, names, document)
	if err != nil {
		return nil, err
	}
	fields := make([]recordField, len(names))
	for i, name := range names {
		fieldType := t.Field(name).Type
		c := newCell(fieldType, values[i], maxValue)
		fields[i] = recordField{Name: name, Text: c.Text, Cut: c.Cut}
		if !c.Cut {
			fields[i].Editor = newEditor(fieldType, values[i])
		}
	}
	return fields, nil
}

// formatOf returns how the values of a type are written in an editor.
func formatOf(t *shape.Type) string {
	if t.Target().Kind < shape.JSON {
		return asText
	}
	return asJSON
}

func newEditor(t *shape.Type, value []byte) *Editor {
	format := formatOf(t)
	if msgp.IsNil(value) {
		return &Editor{Format: format}
	}
	if format == asJSON {
		text, err := jsondoc.Append(nil, t, value)
		if err != nil {
			return nil
		}
		return &Editor{Input: new(string(text)), Format: format}
	}
	text, err := browse.Text(t, value)
	if err != nil || !utf8.ValidString(text) {
		return nil
	}
	return &Editor{Input: &text, Format: format}
}

func referencesOf(ctx context.Context, all untyped.Catalog, e *untyped.Entity, d untyped.Document) ([]reference, error) {
	refs := make([]reference, len(e.Refs))
	for i, ref := range e.Refs {
		keys, err := e.Targets(i, d.Value)
		if err != nil {
			return nil, e.Fail(d.Key, err)
		}
		shown := keys[:min(len(keys), maxLinks)]
		links, err := linksTo(ctx, all, ref.Entity, shown)
		if err != nil {
			return nil, err
		}
		refs[i] = reference{Field: ref.Field, Entity: ref.Entity, Links: links, More: len(keys) - len(shown)}
	}
	return refs, nil
}

func referrersOf(all untyped.Catalog, e *untyped.Entity, key []byte) []referrer {
	var referrers []referrer
	for _, owner := range all {
		for _, ref := range owner.Refs {
			if ref.Entity != e.Name {
				continue
			}
			where, err := holdsKey(owner, ref.Field, key)
			if err != nil { // the field is too narrow for this key, so no record has it
				continue
			}
			referrers = append(referrers, referrer{Entity: owner.Name, Field: ref.Field, Indexed: browse.Indexed(owner, ref.Field), Where: where})
		}
	}
	return referrers
}

// holdsKey writes the condition that a ref field has an encoded key.
func holdsKey(e *untyped.Entity, field string, key []byte) (string, error) {
	path, err := doc.Resolve(e.Type, field, true)
	if err != nil {
		return "", err
	}
	value, _, err := doc.FromTuple(nil, path.Type, key)
	if err != nil {
		return "", err
	}
	return browse.Equal(field, path.Type, value)
}
