package main

import (
	"strings"
	"testing"
)

func TestEveryContenderAnswersTheQueriesRightly(t *testing.T) {
	r := quickRun(t)
	var out strings.Builder
	if err := r.all(&out, []workload{withSales(leastSales)}, ""); err != nil {
		t.Fatal(err)
	}
	for _, row := range r.sections[0].rows {
		for _, target := range row.targets {
			if _, _, ok := row.compare(target); !ok {
				t.Errorf("%s has no ratio in %q:\n%s", target.contender, row.name, &out)
			}
		}
	}
}
