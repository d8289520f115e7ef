package migrate

import "github.com/kvmap/kvmap/internal/engine"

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

func reporter(step string, progress func(Progress)) engine.Report {
	return func(phase, entity string, done, total int) {
		if progress != nil {
			progress(Progress{step, entity, phase, done, total})
		}
	}
}
