package shape

import (
	"strings"

	"github.com/kvmap/kvmap/internal/errs"
)

// Lookup follows a dotted path of Go names through structs, and the pointers
// and lists around them. It returns the stored names and the last field's type.
func (t *Type) Lookup(path string) (names []string, field *Type, err error) {
	for name := range strings.SplitSeq(path, ".") {
		owner := t.Element()
		if wrapper := t.Wrapper(); wrapper != nil && name != "" && name == wrapper.ValueName {
			continue // Email.String is Email
		}
		names, t = owner.find(name, names)
		if t == nil {
			known := make([]string, len(owner.Fields))
			for i, f := range owner.Fields {
				known[i] = f.GoName
			}
			err := errs.New(errs.ErrInvalid, "no stored field is named %q%s", name, Suggest(name, known))
			return nil, nil, errs.InField(path, err)
		}
	}
	return names, t, nil
}

// Wrapper returns the wrapper that is t, or lies in its pointers and lists, or nil.
func (t *Type) Wrapper() *Type {
	for ; t.Kind == Pointer || t.Kind == List; t = t.Elem {
		if t.Wraps {
			return t
		}
	}
	return nil
}

// find looks for a field of t by its Go name, and then in t's embedded structs. It
// appends the stored names that lead to the field, and returns its type or nil.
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
			path[i] = f.GoName
			t = f.Type
		}
	}
	return strings.Join(path, ".")
}
