package shape

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/kvmap/kvmap/internal/errs"
)

// Lookup follows a dotted path of Go names through structs, and the pointers
// and lists around them. It returns the stored names and the last field's type.
func (t *Type) Lookup(path string) (names []string, field *Type, err error) {
	for name := range strings.SplitSeq(path, ".") {
		owner := t.Element()
		names, t = owner.find(name, names)
		if t == nil {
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
			path[i] = f.GoName
			t = f.Type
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
	best := ""
	least := math.MaxInt
	for _, k := range known {
		if typos, near := typosBetween(name, k); near && typos < least {
			best = k
			least = typos
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %s?", best)
}

// typosBetween counts the edits from one name to another, whatever their case. The
// names are near if that is at most one in three letters. What two paths have in
// common does not count, or any field of a struct would be near its siblings.
func typosBetween(a, b string) (typos int, near bool) {
	as := strings.Split(strings.ToLower(a), ".")
	bs := strings.Split(strings.ToLower(b), ".")
	for len(as) > 1 && len(bs) > 1 && as[0] == bs[0] {
		as = as[1:]
		bs = bs[1:]
	}
	x := []rune(strings.Join(as, "."))
	y := []rune(strings.Join(bs, "."))
	typos = levenshtein.ComputeDistance(string(x), string(y))
	if differBySwap(x, y) {
		typos = 1
	}
	return typos, typos <= max(len(x), len(y))/3
}

// differBySwap reports whether swapping two neighbours in a gives b.
func differBySwap(a, b []rune) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && slices.Equal(a[i+2:], b[i+2:])
		}
	}
	return false
}
