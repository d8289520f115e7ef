package api

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/status"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

type schema struct {
	Writes     bool           `json:"writes"`
	Ordered    bool           `json:"ordered"`
	Limits     map[string]int `json:"limits"`
	Unfinished []status.Work  `json:"unfinished"`
	Entities   []entityInfo   `json:"entities"`
}

type entityInfo struct {
	Name string `json:"name"`
	Key  string `json:"key"`
	// Label has the fields that name a record in a link, with spaces between them.
	Label      string      `json:"label,omitempty"`
	Codecs     []string    `json:"codecs"`
	Tags       []string    `json:"tags"`
	Changes    bool        `json:"changes"`
	Unreadable *failure    `json:"unreadable,omitzero"`
	Fields     []fieldInfo `json:"fields"`
	Indexes    []indexInfo `json:"indexes"`
	Refs       []refInfo   `json:"refs"`
	Referrers  []refInfo   `json:"referrers"`
}

type fieldInfo struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Kind is the family of the values, or for a list of its elements.
	Kind     string   `json:"kind"`
	Tags     []string `json:"tags"`
	Nullable bool     `json:"nullable"`
	List     bool     `json:"list"`
	// Nested says that the field is inside another, and so is no column unless it is a single reference.
	Nested   bool   `json:"nested"`
	Sortable bool   `json:"sortable"`
	Indexed  bool   `json:"indexed"`
	Ref      string `json:"ref,omitempty"`
	// ReadOnly says that an edit cannot change the field.
	ReadOnly bool `json:"readOnly"`
}

type indexInfo struct {
	Name     string   `json:"name"`
	Fields   []string `json:"fields"`
	Unique   bool     `json:"unique"`
	Building bool     `json:"building"`
}

type refInfo struct {
	From     string `json:"from"`
	Field    string `json:"field"`
	To       string `json:"to"`
	OnDelete string `json:"onDelete"`
	Required bool   `json:"required"`
	Many     bool   `json:"many"`
	Indexed  bool   `json:"indexed"`
}

// schema describes the entities. It reads no records, so it is always quick.
func (s *server) schema(ctx context.Context, r *request) (schema, error) {
	result := schema{
		Writes:  s.writes,
		Ordered: !s.db.Sharded(),
		Limits:  map[string]int{"rows": maxRows, "cell": maxCell, "value": maxValue, "groups": maxGroups, "top": maxTop},
	}
	var err error
	result.Unfinished, err = status.Unfinished(ctx, s.db)
	if errors.Is(err, errs.ErrCorrupt) { // the state of an import, which must not hide the entities
		result.Unfinished = append(result.Unfinished, status.Work{Kind: "import", Message: err.Error()})
	} else if err != nil {
		return schema{}, err
	}
	refs, err := describeRefs(r.catalog)
	if err != nil {
		return schema{}, err
	}
	for _, e := range r.catalog {
		info, err := describeEntity(e, refs)
		if err != nil {
			return schema{}, err
		}
		result.Entities = append(result.Entities, info)
	}
	return result, nil
}

func describeRefs(all untyped.Catalog) ([]refInfo, error) {
	var refs []refInfo
	for _, e := range all {
		for _, ref := range e.Refs {
			path, err := doc.Resolve(e.Type, ref.Field, true)
			if err != nil {
				return nil, err
			}
			refs = append(refs, refInfo{
				From:     e.Name,
				Field:    ref.Field,
				To:       ref.Entity,
				OnDelete: ref.OnDelete,
				Required: ref.Required,
				Many:     path.Many,
				Indexed:  browse.Indexed(e, ref.Field),
			})
		}
	}
	return refs, nil
}

// describeEntity takes the references of all entities.
func describeEntity(e *untyped.Entity, refs []refInfo) (entityInfo, error) {
	info := entityInfo{
		Name:    e.Name,
		Key:     e.Key,
		Label:   strings.Join(labelFields(e), " "),
		Codecs:  e.Codecs,
		Tags:    browse.EntityTags(e.Entity),
		Changes: e.Changes != 0,
	}
	if err := checkReadable(e); err != nil {
		info.Unreadable = describeError(nil, err)
	}
	for _, f := range browse.Describe(e.Entity) {
		field, err := describeField(e, f)
		if err != nil {
			return entityInfo{}, err
		}
		info.Fields = append(info.Fields, field)
	}
	for _, x := range e.Indexes {
		info.Indexes = append(info.Indexes, indexInfo{Name: x.Name(), Fields: x.Fields, Unique: x.Unique, Building: x.Building})
	}
	for _, ref := range refs {
		if ref.From == e.Name {
			info.Refs = append(info.Refs, ref)
		}
		if ref.To == e.Name {
			info.Referrers = append(info.Referrers, ref)
		}
	}
	return info, nil
}

func describeField(e *untyped.Entity, f browse.Field) (fieldInfo, error) {
	whole, err := doc.Resolve(e.Type, f.Name, false)
	if err != nil {
		return fieldInfo{}, err
	}
	_, t, err := e.Type.Lookup(f.Name)
	if err != nil {
		return fieldInfo{}, err
	}
	info := fieldInfo{
		Name:     f.Name,
		Type:     f.Type,
		Kind:     kindName(t.Element().Kind),
		Tags:     f.Tags,
		Nullable: t.Nullable(),
		List:     whole.Many || whole.Type.Kind == shape.List,
		Nested:   e.Type.Field(f.Name) == nil,
		Sortable: !whole.Many && whole.Type.Ordered(),
		Indexed:  browse.Indexed(e, f.Name),
		ReadOnly: slices.Contains([]string{e.Key, e.Version, e.Created, e.Updated}, f.Name),
	}
	for _, ref := range e.Refs {
		if ref.Field == f.Name {
			info.Ref = ref.Entity
		}
	}
	return info, nil
}

// kindName returns the family of a kind, as far as the page treats those differently.
func kindName(k shape.Kind) string {
	switch {
	case k.Integer():
		return "integer"
	case k.Float():
		return "float"
	case k.Exact():
		return "decimal"
	case k == shape.Date, k == shape.DateTime:
		return "date"
	case k.Formatted(), k.Marshals():
		return "text"
	}
	return k.String()
}
