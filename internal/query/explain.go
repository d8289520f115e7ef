package query

import (
	"fmt"
	"slices"
	"strings"
)

// Explain describes the plan in one line. It shows no values.
func (p *Plan) Explain() string {
	reads := make([]string, len(p.branches))
	for i := range p.branches {
		reads[i] = p.explainBranch(&p.branches[i])
	}
	steps := []string{strings.Join(reads, " + ")}
	if p.mode == merged {
		steps = append(steps, "merge by key")
	}
	if !p.exact() {
		steps = append(steps, "filter")
	}
	if p.mode == sorted {
		fields := append(slices.Clone(p.spec.Order[:len(p.order)]), "key")
		steps = append(steps, "sort by "+strings.Join(fields, ", "))
	}
	if p.spec.Offset > 0 {
		steps = append(steps, fmt.Sprint("skip ", p.spec.Offset))
	}
	if p.spec.Limited {
		steps = append(steps, fmt.Sprint("limit ", p.spec.Limit))
	}
	return p.table.entity.Name + ": " + strings.Join(steps, "; ")
}

func (p *Plan) explainBranch(b *branch) string {
	name := p.table.describe(b.accessPath)
	backwards := ""
	if p.scansBackwards() {
		backwards = " backwards"
	}
	switch {
	case b.lookup:
		return fmt.Sprintf("get by %s (%s)", name, plural(len(b.spans), "value"))
	case b.pointColumns > 0 || b.hasRange:
		return fmt.Sprintf("scan %s%s (%s)", name, backwards, plural(len(b.spans), "range"))
	case b.index != nil:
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
