package api

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// labelNames are the usual names of a field that names a record, the likeliest first.
var labelNames = []string{"name", "title", "label", "subject"}

// secretName matches the fields that should not show wherever their record is mentioned.
var secretName = regexp.MustCompile(`(?i)passw|secret|token|hash|salt|key$`)

// labelFields chooses the fields that name a record for people: one with a usual name,
// or else up to two such as FirstName and LastName, or else the first string.
func labelFields(e *untyped.Entity) []string {
	var texts, names []string
	for _, f := range e.Type.Fields {
		isRef := slices.ContainsFunc(e.Refs, func(ref catalog.Ref) bool { return ref.Field == f.Name })
		if f.Type.Target().Kind != shape.String || f.Name == e.Key || isRef || secretName.MatchString(f.Name) {
			continue
		}
		texts = append(texts, f.Name)
		if strings.HasSuffix(strings.ToLower(f.Name), "name") {
			names = append(names, f.Name)
		}
	}
	for _, usual := range labelNames {
		if i := slices.IndexFunc(texts, func(name string) bool { return strings.EqualFold(name, usual) }); i >= 0 {
			return texts[i : i+1]
		}
	}
	if len(names) > 0 {
		return names[:min(len(names), 2)]
	}
	return texts[:min(len(texts), 1)]
}

// label returns the text of a document's labelFields, or "" if they cannot be read.
func label(t *shape.Type, fields []string, document []byte) string {
	values, err := fieldValues(t, fields, document)
	if err != nil {
		return ""
	}
	var words []string
	for i, value := range values {
		c := newCell(t.Field(fields[i]).Type, value, maxLabel)
		if c.Text != nil && *c.Text != "" {
			words = append(words, *c.Text)
		}
	}
	return strings.Join(words, " ")
}
