package restore

import (
	"strconv"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/engine/migration/storecopy"
)

// report is the one JSON value that the command prints.
type report struct {
	Entities []storecopy.RestoredEntity `json:"entities"`
	Restored int                        `json:"restored"`
	Preview  bool                       `json:"preview,omitempty"`
}

// printPlan prints what is about to happen. With --json it leaves that to printResult, unless it is all there is.
func (j Job) printPlan(plan *storecopy.RestorePlan, preview bool) error {
	if !j.Env.JSON {
		if err := cmdenv.List(j.Env, plan.Entities, []string{"ENTITY", "IN THE STORE", "IN THE BACKUP", "ACTION"}, row); err != nil {
			return err
		}
	}
	if !preview {
		return nil
	}
	inStore, inBackup := totals(plan)
	return cmdenv.Report(j.Env, report{Entities: plan.Entities, Restored: inBackup, Preview: true},
		"would put the backup's %s in place of the store's %d", cmdenv.Counted(inBackup, "record"), inStore)
}

func (j Job) printResult(plan *storecopy.RestorePlan) error {
	_, inBackup := totals(plan)
	return cmdenv.Report(j.Env, report{Entities: plan.Entities, Restored: inBackup},
		"restored and verified %s", cmdenv.Counted(inBackup, "record"))
}

func row(e storecopy.RestoredEntity) []string {
	switch {
	case e.Store == nil:
		return []string{e.Name, "-", strconv.Itoa(*e.Backup), "create"}
	case e.Backup == nil:
		return []string{e.Name, strconv.Itoa(*e.Store), "-", "delete"}
	}
	return []string{e.Name, strconv.Itoa(*e.Store), strconv.Itoa(*e.Backup), "replace"}
}

func totals(plan *storecopy.RestorePlan) (inStore, inBackup int) {
	for _, e := range plan.Entities {
		if e.Store != nil {
			inStore += *e.Store
		}
		if e.Backup != nil {
			inBackup += *e.Backup
		}
	}
	return inStore, inBackup
}
