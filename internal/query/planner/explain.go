package planner

import (
	"fmt"
	"slices"
	"strings"
)

// Explain describes the plan in one line. It shows none of the query's values.
func (p *Plan) Explain() string {
	reads := make([]string, len(p.Branches))
	for i := range p.Branches {
		reads[i] = p.explainBranch(&p.Branches[i])
	}
	steps := []string{strings.Join(reads, " + ")}
	if p.Mode == Merged {
		steps = append(steps, "merge by key")
	}
	if !p.Exact() {
		steps = append(steps, "filter")
	}
	if p.Mode == Sorted {
		fields := append(slices.Clone(p.Spec.Order[:len(p.Order)]), "key")
		steps = append(steps, "sort by "+strings.Join(fields, ", "))
	}
	if p.Spec.Offset > 0 {
		steps = append(steps, fmt.Sprint("skip ", p.Spec.Offset))
	}
	if p.Spec.Limited {
		steps = append(steps, fmt.Sprint("limit ", p.Spec.Limit))
	}
	return p.Table.Entity.Name + ": " + strings.Join(steps, "; ")
}

func (p *Plan) explainBranch(b *Branch) string {
	name := p.Table.describe(b.AccessPath)
	backwards := ""
	storedBackwards := b.Index != nil && b.Index.StoredBackwards() && p.Mode == Streamed && len(p.Order) > 0
	if p.ScansBackwards() != storedBackwards {
		backwards = " backwards"
	}
	switch {
	case b.Lookup:
		return fmt.Sprintf("get by %s (%s)", name, plural(len(b.Spans), "value"))
	case b.Intersection != nil:
		return fmt.Sprintf("intersect %s%s (%s)", name, backwards, plural(1+len(b.Intersection.Others), "word"))
	case b.pointColumns > 0 || b.hasRange:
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
