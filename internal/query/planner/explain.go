package planner

import (
	"fmt"
	"slices"
	"strings"
)

// Explain describes the plan in one line. It shows none of the query's values.
func (p *Plan) Explain() string {
	steps := []string{p.explainBranches()}
	if p.Mode == Merged {
		steps = append(steps, "merge by key")
	}
	if len(p.Branches) == 1 && p.Branches[0].MergedColumns > 0 {
		steps = append(steps, "merge in order")
	}
	if !p.Exact() {
		steps = append(steps, "filter")
	}
	if p.Mode == Sorted {
		sort := "sort by "
		if p.SortsOnlyTies() {
			sort = "sort ties by "
		}
		var fields []string
		for _, field := range p.Spec.Order[:len(p.Order)] {
			fields = append(fields, p.Table.withoutMapKey(field))
		}
		fields = append(fields, "key")
		steps = append(steps, sort+strings.Join(fields, ", "))
	}
	if p.Spec.Offset > 0 {
		steps = append(steps, fmt.Sprint("skip ", p.Spec.Offset))
	}
	if p.Spec.Limited {
		steps = append(steps, fmt.Sprint("limit ", p.Spec.Limit))
	}
	for _, branches := range p.Alternatives {
		steps = append(steps, "or if shorter, "+p.With(branches, nil).explainBranches())
	}
	if p.OrderedScan != nil {
		steps = append(steps, "or if many match, "+p.With([]Branch{*p.OrderedScan}, nil).explainBranches())
	}
	return p.Table.Entity.Name + ": " + strings.Join(steps, "; ")
}

func (p *Plan) explainBranches() string {
	reads := make([]string, len(p.Branches))
	for i := range p.Branches {
		reads[i] = p.explainBranch(&p.Branches[i])
	}
	return strings.Join(reads, " + ")
}

func (p *Plan) explainBranch(b *Branch) string {
	name := p.Table.describe(b.AccessPath)
	backwards := ""
	storedBackwards := b.Index != nil && b.Index.StoredBackwards() && (p.Mode == Streamed || p.SortsOnlyTies()) && len(p.Order) > 0
	if p.ScansBackwards() != storedBackwards {
		backwards = " backwards"
	}
	switch {
	case b.Lookup:
		return fmt.Sprintf("get by %s (%s)", name, plural(len(b.Spans), "value"))
	case b.Intersection != nil:
		names := []string{name}
		noun := "word"
		for _, term := range b.Intersection.Others {
			if other := p.Table.describe(term.AccessPath); !slices.Contains(names, other) {
				names = append(names, other)
			}
			if !term.hasWords() || !b.hasWords() {
				noun = "value"
			}
		}
		return fmt.Sprintf("intersect %s%s (%s)", strings.Join(names, " and "), backwards, plural(1+len(b.Intersection.Others), noun))
	case b.isNarrow():
		return fmt.Sprintf("scan %s%s (%s)", name, backwards, plural(len(b.Spans), "range"))
	case b.Index != nil:
		return fmt.Sprintf("scan all of %s%s", name, backwards)
	}
	return "scan all records" + backwards
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
