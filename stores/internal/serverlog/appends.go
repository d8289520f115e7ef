// Package serverlog holds what the drivers for servers share to keep logs: the grouping of a
// commit's appends, and the listener that learns of other processes' appends.
package serverlog

import (
	"slices"

	"github.com/kvmap/kvmap/stores"
)

// ByLog groups appends by their log. Each group keeps its order.
func ByLog(appends []stores.Append) (groups [][]stores.Append) {
	for _, a := range appends {
		i := slices.IndexFunc(groups, func(group []stores.Append) bool { return group[0].Log == a.Log })
		if i < 0 {
			i = len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], a)
	}
	return groups
}
