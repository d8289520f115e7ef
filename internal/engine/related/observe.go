package related

import (
	"github.com/kvmap/kvmap/internal/observe"
	"github.com/kvmap/kvmap/internal/query"
)

// NotePlan gives an observed call the plan that it runs. The call may be nil, and
// so may across, for a query that crosses no relation.
func NotePlan(call *observe.Call, plan *query.Plan, across *Query) {
	if call == nil {
		return
	}
	text := plan.Explain()
	if across != nil {
		if whole, err := across.Explain(); err == nil {
			text = whole
		}
	}
	call.SetPlan(text)
	noteFullScan(call, plan)
}

// noteFullScan marks a call, which may be nil, if a plan that it runs has no index.
func noteFullScan(call *observe.Call, plan *query.Plan) {
	if call != nil && plan.ScansAllRecords() {
		call.SetFullScan()
	}
}
