package shape

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/kvmap/kvmap/internal/errs"
)

// Lookup follows a dotted path of Go names through structs, and the pointers
// and lists around them. It returns the stored names and the last field's type.
func (t *Type) Lookup(path string) (names []string, field *Type, err error) {
	for name := range strings.SplitSeq(path, ".") {
		owner := t.Element()
		if names, t = owner.find(name, names); t == nil {
			known := make([]string, len(owner.Fields))
			for i, f := range owner.Fields {
				known[i] = f.GoName
			}
			return nil, nil, errs.InField(path, errs.New(errs.ErrInvalid, "no stored field is named %q%s", name, Suggest(name, known)))
		}
	}
	return names, t, nil
}

// find appends the stored names that lead to a field, or to a promoted one.
func (t *Type) find(goName string, names []string) ([]string, *Type) {
	for _, f := range t.Fields {
		if f.GoName == goName {
			return append(names, f.Name), f.Type
		}
	}
	for _, f := range t.Fields {
		if f.Embedded {
			if inner, found := f.Type.find(goName, append(names, f.Name)); found != nil {
				return inner, found
			}
		}
	}
	return nil, nil
}

// GoPath returns the dotted Go names of a path of stored names. Those that t
// lacks stay as they are.
func (t *Type) GoPath(names []string) string {
	path := make([]string, len(names))
	for i, name := range names {
		path[i] = name
		if f := t.Element().Field(name); f != nil {
			path[i], t = f.GoName, f.Type
		}
	}
	return strings.Join(path, ".")
}

// Suggest returns a clause that offers the known name nearest to a misspelt
// one, or "" if none is near.
func Suggest(name string, known []string) string {
	const longest = 200 // the distance is quadratic
	if len(name) > longest {
		return ""
	}
	best, least := "", len(name)/2+2
	for _, k := range known {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(k)); d < least {
			best, least = k, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %s?", best)
}
