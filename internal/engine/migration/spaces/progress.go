package spaces

import (
	"context"

	"github.com/kvmap/kvmap/stores"
)

// Report is told how many of an entity's records a phase of a long job has done.
type Report func(phase, entity string, done, total int)

// Progress counts the entries that one phase has done in one space.
type Progress struct {
	report Report
	phase  string
	entity string
	done   int
	total  int
}

// Start counts a space that has an entity's records, for the total of a phase.
func (report Report) Start(ctx context.Context, store stores.Store, phase, entity, space string) (*Progress, error) {
	total, err := store.Count(ctx, stores.Range{Space: space})
	if err != nil {
		return nil, err
	}
	return &Progress{report: report, phase: phase, entity: entity, total: total}, nil
}

// Add reports that n more entries are done.
func (p *Progress) Add(n int) {
	p.done += n
	p.report(p.phase, p.entity, p.done, max(p.done, p.total))
}
