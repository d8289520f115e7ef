package planner

import "slices"

// ScansAllRecords reports whether the plan goes over the records with no index or key to narrow them.
func (p *Plan) ScansAllRecords() bool {
	return slices.ContainsFunc(p.Branches, func(b Branch) bool {
		return b.Index == nil && !b.Lookup && b.Intersection == nil && !b.isNarrow()
	})
}
