package pebblefs_test

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/kvmap/kvmap/internal/testing/reliability/crash"
	_ "github.com/kvmap/kvmap/stores/pebble"
	"github.com/kvmap/kvmap/stores/pebble/internal/pebblefs"
)

const url = "pebble:/store"

func TestAPowerCutLosesNothing(t *testing.T) {
	t.Cleanup(func() { pebblefs.Base = vfs.Default })
	for _, a := range crash.Activities {
		t.Run(a.Name, func(t *testing.T) {
			random := crash.Random(t)
			var disk *vfs.MemFS
			crash.Series(t, crash.Rounds(10, 1000), func(t *testing.T, log *crash.Log) crash.Outcome {
				if log.IsNew() {
					disk = vfs.NewCrashableMem()
				}
				at := crash.PickPoint(random, log, 80, 80)
				keep := vfs.CrashCloneCfg{UnsyncedDataPercent: crash.SurvivingPercent(random), RNG: random}
				o := crash.Outcome{Log: log}
				live := disk
				// The run goes on after the cut, with a disk and a log that are thrown away.
				pebblefs.Base = errorfs.Wrap(live, errorfs.InjectorFunc(func(op errorfs.Op) error {
					if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && at.Reached(log) {
						o.Log = log.SnapshotWhile(func() { disk = live.CrashClone(keep) })
						o.InterruptedAt = o.Log.Stage()
					}
					return nil
				}))
				err := a.Run(t.Context(), url, log.Add, nil)
				if err == nil {
					pebblefs.Base = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: random})
					o.Midway, err = a.Check(t.Context(), url, o.Log)
				}
				if err != nil {
					t.Fatalf("cut while %s, keeping %d%% of what was not synced: %v\n%s", o.InterruptedAt, keep.UnsyncedDataPercent, err, disk)
				}
				return o
			})
		})
	}
}
