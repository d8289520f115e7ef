package linear

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/stores"
)

// auditFlawed runs a bank on a mock with a flaw, and returns what the audit finds.
func auditFlawed(t *testing.T, f flaw) error {
	var on atomic.Bool
	data := mock.NewStore()
	b := newBank(t, func() stores.Store { return yielding{flawed{data.Shared(), f, &on}} })
	on.Store(true)
	b.work(func() { b.awaitTransfers(200) })
	on.Store(false)
	return b.audit(new(tally))
}

func TestTheAuditAcceptsUnknownOutcomes(t *testing.T) {
	must(t, auditFlawed(t, unknownOutcomes()))
}

func TestTheAuditCatchesAStoreThat(t *testing.T) {
	for name, f := range map[string]flaw{
		"skips checks of what was read":   skipping(stores.Unchanged),
		"skips checks of ranges":          skipping(stores.RangeUnchanged),
		"loses writes":                    flaws["loses writes"],
		"denies a commit that it applied": flaws["denies a commit that it applied"],
		"reports a conflict after it applied a commit": sometimes(50, func(ctx context.Context, s stores.Store, b *stores.Batch) error {
			_ = s.Commit(ctx, b)
			return &stores.CheckError{}
		}),
	} {
		t.Run(name, func(t *testing.T) {
			const tries = 100
			for range tries {
				if auditFlawed(t, f) != nil {
					return
				}
			}
			t.Errorf("seed %d: not caught in %d runs", *seed, tries)
		})
	}
}
