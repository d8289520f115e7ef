package postgres

import (
	"slices"
	"strings"
)

// plannerSettingsSQL makes the rest of the transaction use generic plans and index scans. Otherwise
// the server plans a query with a LIMIT or an array anew each time, and keeps scanning a whole
// table that was small when it was last analyzed.
const plannerSettingsSQL = `set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true),
	set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true)`

// sessionPlannerSettingsSQL does the same for the rest of the session. The last argument of
// set_config is is_local.
var sessionPlannerSettingsSQL = strings.ReplaceAll(plannerSettingsSQL, "true)", "false)")

// prependPlannerSettings starts the request with the planner's settings, if it needs them and the
// connection lacks them. It reports whether they are for the whole session, which spares later
// requests the statement. That takes a session that serves neither the application nor, through a
// pooler, other clients.
func (r *request) prependPlannerSettings() (setsSession bool) {
	if !r.needsIndexScans || r.conn.hasPlannerSettings {
		return false
	}
	setsSession = r.ownsPool && r.conn.isDirect()
	settings := plannerSettingsSQL
	if setsSession {
		settings = sessionPlannerSettingsSQL
	}
	r.statements = slices.Insert(r.statements, 0, statement{sql: "SELECT " + settings})
	return setsSession
}
