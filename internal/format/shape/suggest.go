package shape

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns "; did you mean X?" for the end of an error message, where X is
// the known name nearest to a misspelt one. It returns "" if none is near.
func Suggest(name string, known []string) string {
	const maxName = 200 // an edit distance takes quadratic time
	if len(name) > maxName {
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

// typosBetween counts the edits from one name to another, ignoring case. The names
// are near if at most one letter in three differs. The leading names that two dotted
// paths share are left out, or every field of a struct would be near its siblings.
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
