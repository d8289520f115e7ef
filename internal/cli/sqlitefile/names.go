package sqlitefile

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// nameSet has the names that are taken, in upper case.
type nameSet map[string]bool

// add takes a name, with a number after it if it is taken already.
func (taken nameSet) add(wanted string) string {
	name := wanted
	for n := 2; taken[upper(name)]; n++ {
		name = wanted + "_" + strconv.Itoa(n)
	}
	taken[upper(name)] = true
	return name
}

var (
	accents     = regexp.MustCompile(`\pM`)
	notInEntity = regexp.MustCompile(`[^A-Za-z0-9_]+`)
)

// entityNames returns a name for each table's entity. A table whose name will do keeps it.
func entityNames(tables []*table) []string {
	const longest = 58 // with room for a number
	names := make([]string, len(tables))
	taken := nameSet{upper(entity.History): true, upper(entity.Locks): true}
	for i, t := range tables {
		if tag.CheckEntity(t.name) == nil && !taken[upper(t.name)] {
			names[i] = taken.add(t.name)
		}
	}
	for i, t := range tables {
		if names[i] != "" {
			continue
		}
		name := accents.ReplaceAllString(norm.NFD.String(t.name), "")
		name = strings.Trim(notInEntity.ReplaceAllString(name, "_"), "_")
		names[i] = taken.add(cmp.Or(name[:min(len(name), longest)], "table"))
	}
	return names
}
