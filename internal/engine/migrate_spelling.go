package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
)

// subject is what an operation names: an entity, and perhaps a field or an index.
type subject struct {
	entity, field, index string
	// heir is the name to come, which a store may have in place of the old one.
	heir string
}

// checkSpelling refuses a name that the store lacks if it has records under one
// much like it. A store that is new or has skipped a release lacks names too, so
// absence alone is no error.
func (s subject) checkSpelling(ctx context.Context, tx *txn.Tx) error {
	all, err := catalog.All(ctx, tx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(all, func(e *catalog.Entity) bool { return e.Name == s.entity && (e.Type != nil || e.Gone != "") }); i >= 0 {
		return s.suspect(ctx, tx, s.entity, s.lookalike(all[i]))
	}
	for i := 0; err == nil && i < len(all); i++ {
		if name := all[i].Name; name != s.heir && mistakable(s.entity, name) {
			err = subject{entity: s.entity}.suspect(ctx, tx, name, name)
		}
	}
	return err
}

// suspect returns the refusal, if a name is meant and the entity has records.
func (s subject) suspect(ctx context.Context, tx *txn.Tx, entity, meant string) error {
	if meant == "" {
		return nil
	}
	err := mustBeEmpty(ctx, tx, entity, "")
	if !errors.Is(err, errs.ErrExists) {
		return err
	}
	return &errs.Error{Entity: s.entity, Field: s.field + s.index, Err: errs.New(errs.ErrInvalid,
		"the store has nothing by that name; did you mean %s? If the name is right, call the helper on m.IfPresent()", meant)}
}

// lookalike returns the field or index of e that may be meant, where e lacks the one named.
func (s subject) lookalike(e *catalog.Entity) string {
	name, known := s.index, e.IndexNames()
	switch {
	case s.field != "" && e.Type != nil && !e.Holds(s.field) && !slices.Contains(e.Retired, s.field):
		name, known = e.FieldsNear(s.field)
	case s.index == "" || slices.Contains(known, name):
		return ""
	}
	for _, other := range known {
		if other != s.heir && (mistakable(name, other) || strings.HasSuffix(other, "."+name)) {
			return other
		}
	}
	return ""
}

// mistakable reports whether two names differ only in case, in separators, in the
// order of their characters or in one of them. Names that differ in their first
// letter or in a number are mostly different words.
func mistakable(a, b string) bool {
	x, y := bare(a), bare(b)
	if len(x) == 0 || len(y) == 0 || !slices.Equal(digits(x), digits(y)) {
		return false
	}
	if x[0] == y[0] && levenshtein.ComputeDistance(string(x), string(y)) <= 1 {
		return true
	}
	slices.Sort(x)
	slices.Sort(y)
	return slices.Equal(x, y)
}

func bare(name string) []rune {
	return slices.DeleteFunc([]rune(strings.ToLower(name)), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func digits(name []rune) []rune { return slices.DeleteFunc(slices.Clone(name), unicode.IsLetter) }
