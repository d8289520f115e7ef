package differential

import "fmt"

// The entities refer to each other, so their relations cannot be in their declarations.
func init() {
	toTeam := relation{"Team", teamEntity, "%[2]s.ID = %[1]s.TeamID"}
	customerEntity.relations = []relation{toTeam, {"Orders", orderEntity, "%[2]s.CustomerID = %[1]s.ID"}}
	customerEntity.paths = append(toTeam.paths("t"), label("env"))

	toCustomer := relation{"Customer", customerEntity, "%[2]s.ID = %[1]s.CustomerID"}
	toTeams := relation{"Teams", teamEntity, "%[2]s.ID IN (SELECT value FROM json_each(%[1]s.TeamIDs))"}
	orderEntity.relations = []relation{toCustomer, toTeams}
	orderEntity.paths = append(toCustomer.paths("c"), label("env"), label("app"))
}

func label(key string) field {
	f := nullable(column("Labels."+key, (*generator).word))
	f.sql = fmt.Sprintf("(@.Labels ->> '%s')", key)
	return f
}

// paths returns the target's fields and paths, as seen through a single join. Its row is named alias.
func (r relation) paths(alias string) []field {
	var paths []field
	for _, fields := range [][]field{r.target.fields, r.target.paths} {
		for _, f := range fields {
			f.sql = fmt.Sprintf("(SELECT %s FROM %s %s WHERE %s)", f.of(alias), r.target.table, alias, fmt.Sprintf(r.on, "@", alias))
			f.path = r.name + "." + f.path
			paths = append(paths, nullable(f))
		}
	}
	return paths
}
