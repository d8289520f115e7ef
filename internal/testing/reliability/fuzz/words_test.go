package fuzz

import (
	"testing"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/query"
)

// FuzzWords takes its input for each kind of word on the command line: a key, a join and a condition.
func FuzzWords(f *testing.F) {
	for _, word := range []string{
		"Age>=2", "City in Brno,\"Lima\"", `Tags in ["a"]`, "Email^=1", "Score!=null", "Score<NaN", "Born>1970-01-01", "Key.Code=AQA=",
		"Lines=null", "Key=1", "7", "1,AQA=", `{"User":1}`, "Friend/users.Friend",
	} {
		f.Add(word)
	}
	s := newShop(f, 6)
	all := must(untyped.Load(f.Context(), (*engine.DB)(s.db).Core()))
	f.Fuzz(func(t *testing.T, word string) {
		s.store.ResetCalls()
		for _, u := range all {
			if keys, err := browse.Keys(new(jsondoc.Input), u, []string{word}); !refused(t, err) {
				_, err = u.Get(t.Context(), keys)
				refused(t, err)
			}
			_, err := browse.NewView(all, u, []string{word})
			refused(t, err)
			if conds, err := browse.Conditions(new(jsondoc.Input), u, []string{word}); !refused(t, err) {
				partition(t, u, conds)
			}
		}
	})
}

// partition requires each record to match either the conditions or their opposite.
func partition(t *testing.T, u *untyped.Entity, conds []query.Cond) {
	matching, err := u.Count(t.Context(), query.Spec{Conds: conds})
	if refused(t, err) {
		return
	}
	others := must(u.Count(t.Context(), query.Spec{Conds: []query.Cond{{Op: query.Not, Value: conds}}}))
	if total := must(u.Count(t.Context(), query.Spec{})); matching+others != total {
		t.Fatalf("of %d records, %d match and %d do not", total, matching, others)
	}
}
