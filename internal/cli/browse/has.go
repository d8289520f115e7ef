package browse

import (
	"regexp"

	"github.com/kvmap/kvmap/internal/engine/related"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/query"
)

// hasPattern matches "has", an optional "no", a join, and the conditions after an optional "where".
var hasPattern = regexp.MustCompile(`(?s)^\s*has\s+(no\s+)?([^\s=!<>^]+)(?:\s+where\s+(\S.*)|\s*)$`)

// readHas returns the condition for the submatches of hasPattern.
func readHas(in *jsondoc.Input, e *related.Entity, parts []string) (query.Cond, error) {
	negated := parts[1] != ""
	name := parts[2]
	hops, err := e.Relation(name)
	if err != nil {
		return query.Cond{}, err
	}
	conds, err := readConditions(in, hops[len(hops)-1].To, splitAtAnd(parts[3]))
	if err != nil {
		return query.Cond{}, errs.InField(name, err)
	}
	has := query.Cond{Op: query.Has, Field: name, Value: conds}
	if negated {
		return not(has), nil
	}
	return has, nil
}

// quotedOrAnd matches a JSON string, so as to pass over it, or the word "and" as its submatch.
var quotedOrAnd = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|(\s+(?i:and)\s+)`)

// splitAtAnd returns the conditions in the text after "where". Every "and" outside double
// quotes ends one, except that a "has" with its own "where" takes all that follows.
func splitAtAnd(text string) (words []string) {
	if text == "" {
		return nil
	}
	start := 0
	for _, at := range quotedOrAnd.FindAllStringSubmatchIndex(text, -1) {
		if at[2] < 0 {
			continue
		}
		if hasPattern.MatchString(text[start:]) {
			break
		}
		words = append(words, text[start:at[0]])
		start = at[1]
	}
	return append(words, text[start:])
}
