package migrate

import "github.com/kvmap/kvmap/internal/engine/migration/spaces"

// Progress says how far long work has come.
type Progress struct {
	// Step is the name of the step, and empty in a copy.
	Step   string
	Entity string
	// Phase is "copying" or "verifying" in a copy. In a step it is "converting",
	// "clearing" and "moving", or "absent" where a helper finds nothing to change.
	Phase string
	// Done and Total count the entity's records in this phase.
	Done, Total int
}

// reporter passes the reports of one step to progress, which may be nil.
func reporter(step string, progress func(Progress)) spaces.Report {
	return func(phase, entity string, done, total int) {
		if progress != nil {
			progress(Progress{Step: step, Entity: entity, Phase: phase, Done: done, Total: total})
		}
	}
}
